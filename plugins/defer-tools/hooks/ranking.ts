// Ranking entries against a text, with BM25 over names and descriptions. docs/benchmarks.md has the method.

import type { Entry } from './listing'
import { isEveryday, termOf, termsIn, wordsIn } from './words'

const NAME_WEIGHT = 3
const EVERYDAY_WEIGHT = 0.7
const SATURATION = 4
const LENGTH_PENALTY = 0.75
// A pasted log says nothing more about the task after this much.
const MOST_QUERY_CHARACTERS = 20_000
const MOST_MATCHES = { Skill: 17, Agent: 1 }
const TERMS_PER_MATCH = 3
const LEAST_SHARE_OF_BEST = 0.14
const SHORT_TASK_SHARE = 0.8
const SHORT_TASK_TERMS = 3

export type Match = { entry: Entry; score: number; isConvincing: boolean }

// Best first, and only those that share a term with `query`.
export function rank(entries: readonly Entry[], query: string): Match[] {
  const wanted = counted(termsIn(query.slice(0, MOST_QUERY_CHARACTERS)))
  // The prompt waits for this, so each word is stemmed once, and only if it begins as a wanted term does.
  const beginnings = new Set([...wanted.keys()].map((term) => term.slice(0, 2)))
  const terms = new Map<string, string>()
  const wantedTermOf = (word: string) => {
    let term = terms.get(word)
    if (term === undefined) {
      term = beginnings.has(word.slice(0, 2)) ? termOf(word) : ''
      terms.set(word, (term = wanted.has(term) ? term : ''))
    }
    return term
  }
  const documents = entries.map((entry) => {
    const [own = '', ...plugins] = (entry.alias ?? entry.name).split(':').reverse()
    const [name, words] = [wordsIn(own), wordsIn(`${plugins} ${entry.description}`)]
    const shared = counted(words.map(wantedTermOf).filter(Boolean))
    for (const term of name.map(wantedTermOf).filter(Boolean)) shared.set(term, (shared.get(term) ?? 0) + NAME_WEIGHT)
    return { entry, own, length: NAME_WEIGHT * name.length + words.length, shared }
  })
  const averageLength = documents.reduce((sum, document) => sum + document.length, 0) / documents.length
  const spread = counted(documents.flatMap((document) => [...document.shared.keys()]))
  const matches = documents.map(({ entry, own, length, shared }) => {
    const damping = SATURATION * (1 - LENGTH_PENALTY + (LENGTH_PENALTY * length) / averageLength)
    let score = 0
    for (const [term, count] of shared) {
      const holders = spread.get(term) ?? 0
      const rarity = Math.log(1 + (documents.length - holders + 0.5) / (holders + 0.5))
      const weight = (1 + Math.log(wanted.get(term) ?? 1)) * (isEveryday(term) ? EVERYDAY_WEIGHT : 1)
      score += (weight * rarity * count) / (count + damping)
    }
    return { entry, score, isConvincing: isConvincing(own, [...shared.keys()]) }
  })
  return matches.filter((match) => match.score > 0).sort((a, b) => b.score - a.score)
}

// Whether a prompt says enough to look for matches at all.
export function isSpecific(prompt: string): boolean {
  return distinctiveTerms(prompt) > 0
}

// The entries worth attaching to `task` unasked, among those that are `isWanted`. A longer task gets more.
export function bestMatches(entries: readonly Entry[], task: string, isWanted: (entry: Entry) => boolean): Entry[] {
  const terms = distinctiveTerms(task)
  if (!terms) return []
  const room = Math.ceil(terms / TERMS_PER_MATCH)
  const matches = rank(entries, task).filter((match) => match.isConvincing)
  // A long task has several needs. For a short one, only near equals of the best match are worth their bytes.
  const least = Math.max(LEAST_SHARE_OF_BEST, SHORT_TASK_SHARE * Math.min(1, SHORT_TASK_TERMS / terms)) * (matches[0]?.score ?? 0)
  const taken = { Skill: 0, Agent: 0 }
  // Plugins often carry copies of one skill.
  const described = new Set<string>()
  return matches
    .filter(({ entry, score }) => {
      const likeness = entry.description || entry.name
      if (score < least || !isWanted(entry) || described.has(likeness)) return false
      described.add(likeness)
      return ++taken[entry.kind] <= Math.min(room, MOST_MATCHES[entry.kind])
    })
    .map((match) => match.entry)
}

// One word in common is often chance, unless the query has most of the name.
function isConvincing(ownName: string, shared: readonly string[]): boolean {
  const telling = shared.filter((term) => !isEveryday(term))
  if (telling.length !== 1) return telling.length > 1
  const name = termsIn(ownName)
  const isInName = telling.some((term) => name.includes(term))
  const hasMostOfName = name.filter((term) => shared.includes(term)).length > name.length / 2
  return isInName && hasMostOfName
}

function distinctiveTerms(text: string): number {
  return new Set(termsIn(text.slice(0, MOST_QUERY_CHARACTERS)).filter((term) => !isEveryday(term))).size
}

function counted(terms: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>()
  for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + 1)
  return counts
}
