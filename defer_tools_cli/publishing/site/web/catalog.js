const byId = (id) => document.getElementById(id)
const asWritten = Object.fromEntries(['install', 'helper', 'settings', 'joining'].map((id) => [id, byId(id)?.textContent]))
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
  byId('joining').textContent = asWritten.joining + ids.map((id) => `\nclaude plugin install ${quoted(id)} --scope project`).join('')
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
  const cardsByName = new Map(cards.map((card) => [card.dataset.name, card]))
  const renames = new Map(JSON.parse(list.dataset.renames))
  const searcher = new Searcher(SEARCH_INDEX)
  let room = PAGE

  const matching = (query) => {
    if (!query) return cards.map((card) => ({ card, why: '' }))
    return searcher.search(query).map(({ name, why }) => ({ card: cardsByName.get(name), why })).filter(({ card }) => card)
  }

  const showResults = () => {
    const [query, kind, category] = ['q', 'kind', 'category'].map(valueOf)
    const hits = matching(query)
    const inCategory = hits.filter(({ card }) => !category || card.dataset.category === category)
    const hasKind = ({ card }) => !kind || card.dataset.kinds.split(' ').includes(kind)
    const passing = inCategory.filter(hasKind)
    const shown = passing.slice(0, room)
    for (const { card, why } of shown) card.querySelector('.why').textContent = why
    list.replaceChildren(...shown.map(({ card }) => card))

    const isNarrowed = Boolean(query || kind || category)
    const hidden = hits.length - passing.length
    const unread = inCategory.filter((hit) => !hasKind(hit) && 'unread' in hit.card.dataset).length
    const sentences = [`${isNarrowed ? `${passing.length} of ` : ''}${counted(cards.length)}.`]
    if (query && hidden) sentences.push(`The filters hide ${hidden} ${hidden === 1 ? 'match' : 'matches'}.`)
    if (unread) sentences.push(`${query ? 'Among them' : 'Not shown'}: ${counted(unread)} stored elsewhere, whose components are unknown.`)
    byId('count').textContent = sentences.join(' ')
    const suggestion = hits.length ? '' : searcher.suggestionFor(query)
    Object.assign(byId('suggestion'), { hidden: !suggestion, value: suggestion, textContent: `Did you mean "${suggestion}"?` })
    byId('clear').hidden = !isNarrowed
    byId('more').hidden = passing.length <= room
  }

  const remember = () => {
    const state = [...fields.map((field) => [field.id, field.value]), ...[...picked].map((name) => ['pick', name])]
    const query = new URLSearchParams(state.filter(([, value]) => value)).toString()
    history.replaceState(null, '', location.pathname + (query && `?${query}`))
    keep('catalog', location.search)
  }

  const pick = (name, isPicked) => {
    picked[isPicked ? 'add' : 'delete'](name)
    cardsByName.get(name).querySelector('input').checked = isPicked
    showPicks(unpick)
    showGetting()
    remember()
  }
  const unpick = (name) => pick(name, false)

  // An address may be older than the catalog, so its picks may have been renamed or removed since.
  const restorePicks = (names) => {
    const changes = []
    picked.clear()
    for (const name of new Set(names)) {
      const current = cardsByName.has(name) ? name : renames.get(name)
      if (cardsByName.get(current)?.querySelector('input:enabled')) {
        picked.add(current)
        if (current !== name) changes.push(`${name} was replaced by ${current}, which is picked instead.`)
      } else {
        changes.push(`${name} is no longer available, so it is not picked.`)
      }
    }
    for (const card of cards) card.querySelector('input').checked = picked.has(card.dataset.name)
    Object.assign(byId('changed-picks'), { hidden: !changes.length, textContent: changes.join(' ') })
  }

  // Whoever comes back from a plugin's page goes on from its card.
  const focusOpenedCard = () => {
    const link = cardsByName.get(kept('opened'))?.querySelector('a')
    keep('opened', '')
    while (link && !link.isConnected && !byId('more').hidden) showMore()
    link?.focus()
  }

  const restore = () => {
    const state = new URLSearchParams(location.search)
    for (const field of fields) field.value = state.get(field.id) ?? ''
    restorePicks(state.getAll('pick'))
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

  const showMore = () => {
    room += PAGE
    showResults()
  }

  filters.hidden = false
  filters.addEventListener('input', narrow)
  byId('clear').addEventListener('click', () => {
    for (const field of fields) field.value = ''
    narrow()
    byId('q').focus()
  })
  byId('suggestion').addEventListener('click', ({ target }) => {
    byId('q').value = target.value
    narrow()
    byId('q').focus()
  })
  byId('more').addEventListener('click', () => {
    showMore()
    list.children[room - PAGE].querySelector('a').focus()
  })
  list.addEventListener('click', ({ target }) => {
    if (!target.closest('a')) return
    keep('opened', target.closest('li').dataset.name)
    // On the way back, the browser would scroll away from the focused card to its own guess of the place.
    history.scrollRestoration = 'manual'
  })
  list.addEventListener('change', ({ target }) => pick(target.closest('li').dataset.name, target.checked))
  byId('picked').addEventListener('click', () => {
    byId('getting').open = true
    byId('getting').querySelector('summary').focus()
    byId('getting').scrollIntoView()
  })
  restore()
  // Going back may restore the fields by itself, with no input event.
  addEventListener('pageshow', () => {
    restore()
    focusOpenedCard()
  })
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
