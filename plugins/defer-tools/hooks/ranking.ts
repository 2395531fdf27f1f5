// Ranking entries against a text, with BM25 over names and descriptions. docs/benchmarks.md has the method.

import type { Entry } from './listing'
import { finderOf, isEveryday, termsIn } from './words'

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
// From this many distinctive terms on, a prompt is seldom an everyday one, and one shared term may make a match.
const DETAILED_TASK_TERMS = 7

// `shared` counts the terms that an entry has in common with the query.
export type Match = { entry: Entry; score: number; ownName: string; shared: Map<string, number> }

// Best first, and only those that share a term with `query`.
export function rank(entries: readonly Entry[], query: string): Match[] {
  const wanted = counted(termsIn(query.slice(0, MOST_QUERY_CHARACTERS)))
  const wantedIn = finderOf(new Set(wanted.keys()))
  const matches: Match[] = []
  const holders = new Map<string, number>()
  let totalLength = 0
  for (const entry of entries) {
    const name = entry.alias ?? entry.name
    const ownName = name.slice(name.lastIndexOf(':') + 1)
    // The own name is among these once already.
    const terms = wantedIn(`${name} ${entry.description}`)
    totalLength += lengthOf(entry, ownName)
    if (!terms.length) continue
    const shared = counted(terms)
    for (const term of wantedIn(ownName)) shared.set(term, (shared.get(term) ?? 0) + NAME_WEIGHT - 1)
    shared.forEach((_, term) => holders.set(term, (holders.get(term) ?? 0) + 1))
    matches.push({ entry, score: 0, ownName, shared })
  }
  const weights = new Map<string, number>()
  holders.forEach((count, term) => {
    const rarity = Math.log(1 + (entries.length - count + 0.5) / (count + 0.5))
    weights.set(term, rarity * (1 + Math.log(wanted.get(term) ?? 1)) * (isEveryday(term) ? EVERYDAY_WEIGHT : 1))
  })
  for (const match of matches) {
    const relativeLength = (lengthOf(match.entry, match.ownName) * entries.length) / totalLength
    const damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * relativeLength)
    match.shared.forEach((count, term) => (match.score += ((weights.get(term) ?? 0) * count) / (count + damping)))
  }
  return matches.sort((a, b) => b.score - a.score)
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
  const matches = rank(entries, task).filter((match) => isConvincing(match, terms >= DETAILED_TASK_TERMS))
  // A long task has several needs. For a short one, only near equals of the best match are worth their bytes.
  const share = Math.max(LEAST_SHARE_OF_BEST, SHORT_TASK_SHARE * Math.min(1, SHORT_TASK_TERMS / terms))
  const least = share * (matches[0]?.score ?? 0)
  const left = { Skill: Math.min(room, MOST_MATCHES.Skill), Agent: Math.min(room, MOST_MATCHES.Agent) }
  // Plugins often carry copies of one skill.
  const described = new Set<string>()
  return matches
    .filter(({ entry, score }) => {
      const likeness = entry.description || entry.name
      if (score < least || !left[entry.kind] || described.has(likeness) || !isWanted(entry)) return false
      described.add(likeness)
      left[entry.kind]--
      return true
    })
    .map((match) => match.entry)
}

// In a brief prompt, one word in common is often chance, unless the prompt has most of the name.
function isConvincing({ ownName, shared }: Match, isTaskDetailed: boolean): boolean {
  const telling = [...shared.keys()].filter((term) => !isEveryday(term))
  if (!telling.length) return false
  if (telling.length > 1 || isTaskDetailed) return true
  const name = termsIn(ownName)
  const isInName = telling.some((term) => name.includes(term))
  const hasMostOfName = name.filter((term) => shared.has(term)).length > name.length / 2
  return isInName && hasMostOfName
}

// In characters, which cost nothing to count.
function lengthOf(entry: Entry, ownName: string): number {
  return NAME_WEIGHT * ownName.length + entry.description.length
}

function distinctiveTerms(text: string): number {
  return new Set(termsIn(text.slice(0, MOST_QUERY_CHARACTERS)).filter((term) => !isEveryday(term))).size
}

function counted(terms: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>()
  for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + 1)
  return counts
}
