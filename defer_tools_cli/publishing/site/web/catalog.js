const byId = (id) => document.getElementById(id)
const asWritten = Object.fromEntries(['install', 'helper', 'settings'].map((id) => [id, byId(id)?.textContent]))
const picked = new Set()
// Several marketplaces may share a host.
const siteTop = new URL('..', document.currentScript.src).pathname

// Keeps a value for as long as this tab lives. A browser may refuse that, and then nothing is kept.
function keep(name, value) {
  try {
    sessionStorage.setItem(siteTop + name, value)
  } catch {}
}

function kept(name) {
  try {
    return sessionStorage.getItem(siteTop + name) ?? ''
  } catch {
    return ''
  }
}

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
}

// Lists the picks in the bar that stays in view. `unpick` is called with the name of one to remove.
function showPicks(unpick) {
  byId('picks').hidden = !picked.size
  byId('picked').textContent = `${picked.size} picked: install`
  const buttons = [...picked].map((name) => {
    const button = Object.assign(document.createElement('button'), { type: 'button', textContent: name, ariaLabel: `Remove ${name}` })
    button.addEventListener('click', () => {
      unpick(name)
      byId(picked.size ? 'picked' : 'q').focus({ preventScroll: true })
    })
    return button
  })
  byId('pick-list').replaceChildren(...buttons)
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
}

function enableToken(field) {
  field.addEventListener('input', () => {
    keep('token', field.value)
    showGetting()
  })
  addEventListener('pageshow', () => {
    field.value = kept('token') || field.value
    showGetting()
  })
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
    const found = find(query)
    const hits = found.hits.filter(({ plugin }) => !category || cards[plugin].dataset.category === category)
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
    const count = nearest[0]?.missing
      ? `No plugin has all these words. ${counted(nearest.length)} with some of them:`
      : `${isNarrowed ? `${sure.length} of ` : ''}${counted(cards.length)}${besides}`
    byId('count').textContent = (found.corrected && `Corrected to "${found.corrected}". `) + count
    byId('clear').hidden = !isNarrowed
    byId('more').hidden = nearest.length <= room
  }

  const remember = () => {
    const state = [...fields.map((field) => [field.id, field.value]), ...[...picked].map((name) => ['pick', name])]
    const query = new URLSearchParams(state.filter(([, value]) => value)).toString()
    history.replaceState(null, '', location.pathname + (query && `?${query}`))
    keep('catalog', location.search)
  }

  const pick = (name, isPicked) => {
    picked[isPicked ? 'add' : 'delete'](name)
    cards.find((card) => card.dataset.name === name).querySelector('input').checked = isPicked
    showPicks(unpick)
    showGetting()
    remember()
  }
  const unpick = (name) => pick(name, false)

  const restore = () => {
    const state = new URLSearchParams(location.search)
    for (const field of fields) field.value = state.get(field.id) ?? ''
    picked.clear()
    for (const card of cards) {
      const box = card.querySelector('input')
      box.checked = !box.disabled && state.getAll('pick').includes(card.dataset.name)
    }
    const ticked = cards.filter((card) => card.querySelector('input').checked).map((card) => card.dataset.name)
    for (const name of state.getAll('pick').filter((name) => ticked.includes(name))) picked.add(name)
    showResults()
    showPicks(unpick)
    showGetting()
    keep('catalog', location.search)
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
  list.addEventListener('change', ({ target }) => pick(target.closest('li').dataset.name, target.checked))
  byId('picked').addEventListener('click', () => {
    byId('getting').open = true
    byId('getting').querySelector('summary').focus()
    byId('getting').scrollIntoView()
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
if (byId('token')) enableToken(byId('token'))
// The way back leads to the search and the picks as they were left.
if (byId('back')) byId('back').search = kept('catalog')
if (document.querySelector('.filters')) enableSearch(document.querySelector('.filters'))
