const byId = (id) => document.getElementById(id)
const asWritten = Object.fromEntries(['install', 'helper', 'settings'].map((id) => [id, byId(id)?.textContent]))
const picked = new Set()

// Fills the token and the picked plugins into what can be copied.
function showGetting() {
  const marketplace = byId('getting')?.dataset.marketplace
  const ids = [...picked].map((name) => `${name}@${marketplace}`)
  const quoted = (word) => (/^[\w@.-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`)
  const installs = ids.map((id) => `\nclaude plugin install ${quoted(id)}`).join('')
  const token = encodeURIComponent(byId('token')?.value.trim() ?? '').replace(/[!'()*~]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`)
  byId('install').textContent = asWritten.install.replace(':TOKEN@', `:${token || 'TOKEN'}@`) + installs
  if (byId('helper')) byId('helper').textContent = asWritten.helper + installs
  if (!marketplace) return
  const enabled = ids.length ? { enabledPlugins: Object.fromEntries(ids.map((id) => [id, true])) } : {}
  byId('settings').textContent = JSON.stringify({ ...JSON.parse(asWritten.settings), ...enabled }, null, 2)
  byId('picked').textContent = ids.length ? ` ${ids.length} picked` : ': tick plugins to pick several'
}

function enableCopying() {
  for (const button of document.querySelectorAll('[data-copy]')) {
    button.hidden = false
    button.addEventListener('click', () => {
      // navigator.clipboard does not exist on plain http, which many teams use.
      getSelection().selectAllChildren(byId(button.dataset.copy))
      if (!document.execCommand('copy')) return
      button.textContent = 'Copied'
      setTimeout(() => (button.textContent = 'Copy'), 1500)
    })
  }
  byId('token')?.addEventListener('input', showGetting)
}

function enableSearch(filters) {
  // More cards than this would make typing lag.
  const PAGE = 300
  const list = document.querySelector('.cards')
  const cards = [...list.children]
  const fields = ['q', 'kind', 'category'].map(byId).filter(Boolean)
  const valueOf = (id) => byId(id)?.value.trim() ?? ''
  const counted = (count) => `${count} plugin${count === 1 ? '' : 's'}`
  const find = searcher(PLUGIN_FIELDS)
  let room = PAGE

  const showResults = () => {
    const [query, kind, category] = ['q', 'kind', 'category'].map(valueOf)
    const hits = (query ? find(query) : cards.map((_, plugin) => ({ plugin, missing: 0, why: '' }))).filter(
      ({ plugin }) => !category || cards[plugin].dataset.category === category,
    )
    const hasKind = ({ plugin }) => !kind || cards[plugin].dataset.kinds.split(' ').includes(kind)
    // What a remote plugin has cannot be seen from here, so it is not ruled out.
    const possible = hits.filter((hit) => hasKind(hit) || 'remote' in cards[hit.plugin].dataset)
    const nearest = possible.filter((hit) => hit.missing === possible[0].missing)
    const [sure, unknown] = [nearest.filter(hasKind), nearest.filter((hit) => !hasKind(hit))]
    const shown = [...sure, ...unknown].slice(0, room)
    for (const hit of shown) cards[hit.plugin].querySelector('.why').textContent = hasKind(hit) ? hit.why : 'Stored elsewhere: its components are unknown'
    list.replaceChildren(...shown.map((hit) => cards[hit.plugin]))
    const isNarrowed = Boolean(query || kind || category)
    const besides = unknown.length ? `, then ${unknown.length} stored elsewhere that may match` : ''
    byId('count').textContent = nearest[0]?.missing
      ? `No plugin has all these words. ${counted(nearest.length)} with some of them:`
      : `${isNarrowed ? `${sure.length} of ` : ''}${counted(cards.length)}${besides}`
    byId('clear').hidden = !isNarrowed
    byId('more').hidden = nearest.length <= room
  }

  const remember = () => {
    const state = [...fields.map((field) => [field.id, field.value]), ...[...picked].map((name) => ['pick', name])]
    const query = new URLSearchParams(state.filter(([, value]) => value)).toString()
    history.replaceState(null, '', location.pathname + (query && `?${query}`))
  }

  const restore = () => {
    const state = new URLSearchParams(location.search)
    for (const field of fields) field.value = state.get(field.id) ?? ''
    picked.clear()
    for (const card of cards) {
      const box = card.querySelector('input')
      box.checked = !box.disabled && state.getAll('pick').includes(card.dataset.name)
      if (box.checked) picked.add(card.dataset.name)
    }
    showResults()
    showGetting()
  }

  const narrow = () => {
    room = PAGE
    showResults()
    remember()
  }

  filters.hidden = false
  filters.addEventListener('input', narrow)
  byId('clear').addEventListener('click', () => {
    for (const field of fields) field.value = ''
    narrow()
  })
  byId('more').addEventListener('click', () => {
    room += PAGE
    showResults()
  })
  list.addEventListener('change', ({ target }) => {
    picked[target.checked ? 'add' : 'delete'](target.closest('li').dataset.name)
    showGetting()
    remember()
  })
  restore()
  // Going back may restore the fields by itself, with no input event.
  addEventListener('pageshow', restore)
  addEventListener('keydown', (event) => {
    if (event.key !== '/' || event.target.matches('input:not([type=checkbox])')) return
    event.preventDefault()
    byId('q').focus()
  })
}

enableCopying()
if (document.querySelector('.filters')) enableSearch(document.querySelector('.filters'))
