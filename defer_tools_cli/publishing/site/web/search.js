// Ranking plugins for a query, as marketplace/search.py does for `dtm list`.

const WHOLE_NAME_BONUS = 20
const PHRASE_BONUS = 1000
const SHOWN_CHARACTERS = 60

// Gives a function from a query to its `hits`, best first, and the `corrected` query if a word was corrected.
// Each plugin is a list of [weight, label, text]. A hit's `missing` counts the words that it lacks.
function searcher(indexed) {
  const plugins = indexed.map((fields) => fields.map(([weight, label, text]) => ({ weight, label, text, words: wordsIn(text) })))
  const vocabulary = new Map()
  plugins.forEach((fields, plugin) => {
    for (const [, word] of fields.flatMap((field) => field.words)) vocabulary.set(word, (vocabulary.get(word) ?? new Set()).add(plugin))
  })

  const hitsFor = (terms) => {
    const nearness = terms.map((term) => new Map([...vocabulary.keys()].map((word) => [word, closeness(term, word)]).filter(([, near]) => near)))
    const holders = new Set(nearness.flatMap((near) => [...near.keys()].flatMap((word) => [...vocabulary.get(word)])))
    return [...(terms.length ? holders : plugins.keys())]
      .map((plugin) => ({ plugin, ...match(plugins[plugin], nearness) }))
      .sort((a, b) => a.missing - b.missing || b.score - a.score || a.plugin - b.plugin)
  }

  return (query) => {
    const typed = wordsIn(query).map(([, word]) => word)
    const meant = typed.map((word) => (FILLER.includes(word) ? word : correctionOf(word, vocabulary)))
    // The last word may be the start of a longer one, so it counts even if it looks like filler.
    const wanted = [...new Set([...meant.slice(0, -1).filter((word) => !FILLER.includes(word)), ...meant.slice(-1)])]
    let hits = hitsFor(wanted)
    if (hits[0]?.missing !== 0 && wanted.length > 1 && FILLER.some((filler) => filler.startsWith(wanted.at(-1)))) hits = hitsFor(wanted.slice(0, -1))
    return { hits, corrected: meant.join(' ') === typed.join(' ') ? '' : meant.join(' ') }
  }
}

// Scores a plugin's fields. `nearness` has, for each word of the query, the known words that are close to it.
function match(fields, nearness) {
  const found = nearness.map((near) => bestPlace(fields, near)).filter(Boolean)
  const missing = nearness.length - found.length
  const phrase = !missing && nearness.length > 1 && phraseIn(fields, nearness)
  // The more of a plugin's name the query covers, the likelier that plugin is the one that is meant.
  const name = fields[0].words.map(([, word]) => Math.max(0, ...nearness.map((near) => near.get(word) ?? 0)))
  const score = sum(found.map((place) => place.score)) + (phrase ? PHRASE_BONUS : 0) + WHOLE_NAME_BONUS * (sum(name) / (name.length || 1)) ** 2
  return { missing, score, why: (phrase ? [phrase] : found).map(quote).find(Boolean) ?? '' }
}

function bestPlace(fields, near) {
  let best
  for (const field of fields) {
    for (const [offset, word] of field.weight > (best?.score ?? 0) ? field.words : []) {
      const score = field.weight * (near.get(word) ?? 0)
      if (score > (best?.score ?? 0)) best = { score, field, offset }
    }
  }
  return best
}

// The first place, in the weightiest field, where the query's words follow each other.
function phraseIn(fields, nearness) {
  for (const field of [...fields].sort((a, b) => b.weight - a.weight)) {
    field.telling ??= field.words.filter(([, word]) => !FILLER.includes(word))
    const start = field.telling.find((_, index) => nearness.every((near, step) => near.has(field.telling[index + step]?.[1])))
    if (start) return { field, offset: start[0] }
  }
}

// The text around a match, or '' if its card shows that anyway.
function quote({ field: { label, text }, offset }) {
  if (!label && offset < SHOWN_CHARACTERS) return ''
  const start = offset <= 30 ? 0 : offset - 30 + text.slice(offset - 30, offset).indexOf(' ') + 1
  return `${label} ${start ? '...' : ''}${text.slice(start, start + 90)}${text.length > start + 90 ? '...' : ''}`.trim()
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0)
}
