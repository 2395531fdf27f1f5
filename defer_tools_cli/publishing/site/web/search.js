// Ranking plugins for a query, as marketplace/search.py does for `dtm list`. A field is [weight, label, text].

const FILLER = new Set(['a', 'an', 'and', 'for', 'in', 'of', 'the', 'to', 'with'])
const SHORTEST_PREFIX = 3
const WHOLE_NAME_BONUS = 20

function stem(word) {
  const regular = word.replace(/^(.{2,})ies$/u, '$1y')
  return (word.length > 3 ? regular.replace(/(.[^su])s$/u, '$1') : regular).replace(/(...)(?:ing|ed|e)$/u, '$1')
}

function termsIn(text) {
  return (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).map(stem)
}

function closeness(wanted, term) {
  if (wanted === term) return 1
  const isPart = wanted >= '\u3040' ? term.includes(wanted) : wanted.length >= SHORTEST_PREFIX && term.startsWith(wanted)
  return isPart ? 0.5 : 0
}

function around(text, term) {
  const start = Math.max(0, text.toLowerCase().indexOf(term) - 30)
  return `${start ? '...' : ''}${text.slice(start, start + 90)}${text.length > start + 90 ? '...' : ''}`
}

// Gives a function from a query to its hits, best first. `missing` counts the words that a hit lacks.
function searcher(plugins) {
  const places = new Map()
  const stems = new Map()
  plugins.forEach((fields, plugin) => {
    for (const field of fields) {
      for (const word of new Set(field[2].toLowerCase().match(/[\p{L}\p{N}]+/gu))) {
        if (!stems.has(word)) stems.set(word, stem(word))
        const term = stems.get(word)
        if (!places.has(term)) places.set(term, [])
        places.get(term).push([plugin, field])
      }
    }
  })
  const names = plugins.map((fields) => termsIn(fields[0][2]))

  const bestFieldsFor = (wanted) => {
    const best = new Map()
    for (const [term, found] of places) {
      const factor = closeness(wanted, term)
      for (const [plugin, field] of factor ? found : []) {
        if (factor * field[0] > (best.get(plugin)?.score ?? 0)) best.set(plugin, { score: factor * field[0], field })
      }
    }
    return best
  }

  return (query) => {
    const telling = termsIn(query).filter((term) => !FILLER.has(term))
    const wanted = [...new Set(telling.length ? telling : termsIn(query))]
    const hits = new Map()
    for (const term of wanted) {
      for (const [plugin, { score, field }] of bestFieldsFor(term)) {
        if (!hits.has(plugin)) {
          const share = names[plugin].filter((each) => wanted.includes(each)).length / (names[plugin].length || 1)
          hits.set(plugin, { plugin, score: WHOLE_NAME_BONUS * share ** 2, missing: wanted.length, why: '' })
        }
        const hit = hits.get(plugin)
        hit.score += score
        hit.missing -= 1
        hit.why ||= field[1] && `${field[1]} ${around(field[2], term)}`
      }
    }
    return [...hits.values()].sort((a, b) => a.missing - b.missing || b.score - a.score || a.plugin - b.plugin)
  }
}
