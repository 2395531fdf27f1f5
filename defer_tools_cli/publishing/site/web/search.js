// Adds up an index's scores for a query. marketplace/search.py does the same for `dtm list`, and gives the reasons.

const WORD = /(?:(?<![\p{L}\p{N}])|(?<=asp|vb))\.n(?:et?)?(?![\p{L}\p{N}])|[cf]#|c\+\+?|(?:(?![\u3040-\u9fff])[\p{L}\p{N}])+|[\p{L}\p{N}]/gu
const SPELT_OUT = { '.': 'dot', '#': 'sharp', '+': 'p' }
const PREFIX_WORTH = 4
const TAIL_RATIO = 6
const SHOWN_CHARACTERS = 60

function wordsIn(text) {
  return (text.toLowerCase().match(WORD) ?? []).map((word) => word.replace(/[.#+]/g, (mark) => SPELT_OUT[mark]))
}

class Searcher {
  constructor({ fields, stems, postings, filler }) {
    Object.assign(this, { fields, filler, stems: new Map(stems), postings: new Map(postings) })
  }

  // The `name` and `why` of each plugin that matches any word of `query`, best first.
  search(query) {
    const typed = [...new Set(wordsIn(query))]
    const telling = typed.filter((word) => !this.filler.includes(word))
    const matches = new Map()
    for (const posting of (telling.length ? telling : typed).flatMap((word) => this.bestPostings(word))) {
      const match = matches.get(posting.plugin) ?? { plugin: posting.plugin, name: this.fields[posting.plugin][0][2], score: 0, why: '' }
      match.score += posting.score
      match.why ||= this.quote(posting)
      matches.set(posting.plugin, match)
    }
    const best = [...matches.values()].reduce((most, { score }) => Math.max(most, score), 0)
    for (const match of matches.values()) if (match.name.toLowerCase() === query.toLowerCase()) match.score = best + 1
    return [...matches.values()].filter(({ score }) => score * TAIL_RATIO >= best).sort((a, b) => b.score - a.score || a.plugin - b.plugin)
  }

  // `query` with known words for those that are one slip away from them, or '' if there are none.
  suggestionFor(query) {
    const shortened = (word) => Array.from({ length: word.length + 1 }, (_, place) => word.slice(0, place) + word.slice(place + 1))
    const holders = (form) => this.postings.get(this.stems.get(form)).length
    const typed = wordsIn(query)
    const meant = typed.map((word) => {
      const slips = new Set(shortened(word))
      const alike = [...this.stems.keys()].filter((form) => form[0] === word[0] && form.length > 5)
      const near = alike.filter((form) => shortened(form).some((slip) => slips.has(slip)))
      return near.sort((a, b) => holders(b) - holders(a))[0] ?? word
    })
    return meant.join(' ') === typed.join(' ') ? '' : meant.join(' ')
  }

  // Each plugin's best match for one typed word.
  bestPostings(word) {
    const own = this.stems.get(word) ?? this.stemThatStarts(word)
    const worth = new Map()
    if (word.length > 2 || !own) {
      for (const [form, stem] of this.stems) if (form.startsWith(word)) worth.set(stem, PREFIX_WORTH)
    }
    if (own) worth.set(own, 10)
    const best = new Map()
    for (const [stem, tenths] of worth) {
      for (const [plugin, score, field, offset] of this.postings.get(stem)) {
        if (score * tenths > (best.get(plugin)?.score ?? 0)) best.set(plugin, { plugin, score: score * tenths, field, offset })
      }
    }
    return [...best.values()]
  }

  // The stem of a form that no plugin has.
  stemThatStarts(word) {
    for (let length = word.length; length > 2; length--) {
      const [stem, ending] = [word.slice(0, length), word.slice(length)]
      if (this.postings.has(stem) && (length > 5 || /^(e?s|.?ed|.?ing)$/.test(ending))) return stem
    }
  }

  // The text around a match, or '' if its card shows that anyway.
  quote({ plugin, field, offset }) {
    const [, label, text] = this.fields[plugin][field]
    if (!label && offset < SHOWN_CHARACTERS) return ''
    const start = offset <= 30 ? 0 : offset - 30 + text.slice(offset - 30, offset).indexOf(' ') + 1
    return `${label} ${start ? '...' : ''}${text.slice(start, start + 90)}${text.length > start + 90 ? '...' : ''}`.trim()
  }
}
