// Ranking entries against a text, with BM25 over names and descriptions. docs/benchmarks.md has the method.

import type { Entry } from './entries'
import { finderOf, isEveryday, termsIn } from './words'

const NAME_WEIGHT = 3
const EVERYDAY_WEIGHT = 0.7
const SATURATION = 4
const LENGTH_PENALTY = 0.75
// A pasted log says nothing more about the task after this much.
const MOST_QUERY_CHARACTERS = 20_000
const MOST_MATCHES = { Skill: 3, Agent: 1 }
const MOST_MATCHES_FOR_LONG_TASK = { Skill: 5, Agent: 1 }
const LONG_TASK_TERMS = 40
// Shares of the best score: that of a near equal, and the least that is attached. A long task has several needs,
// so there the least makes a near equal.
const NEAR_EQUAL = 0.6
const LEAST_SHARE = 0.4
// A term is rare if no more entries have it than this, or than this share of them.
const RARE_COUNT = 3
const RARE_SHARE = 0.01
const MOST_KNOWN_TERMS = 2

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
  const terms = termsIn(prompt.slice(0, MOST_QUERY_CHARACTERS))
  return terms.length > 1 || terms.some((term) => !isEveryday(term))
}

// The entries worth attaching to `task` unasked, among those that are `isWanted`.
export function bestMatches(entries: readonly Entry[], task: string, isWanted: (entry: Entry) => boolean): Entry[] {
  if (!isSpecific(task)) return []
  const isLong = distinctiveTerms(task) >= LONG_TASK_TERMS
  const ranked = rank(entries, task)
  const [best, ...others] = worthAttaching(ranked, entries.length, isLong)
  const left = { ...(isLong ? MOST_MATCHES_FOR_LONG_TASK : MOST_MATCHES) }
  // Plugins often carry copies of one skill.
  const described = new Set<string>()
  return [best, ...ranked.filter(hasWholeName), ...others]
    .filter((match) => match !== undefined)
    .filter(({ entry }) => {
      const likeness = entry.description || entry.name
      if (!left[entry.kind] || described.has(likeness) || !isWanted(entry)) return false
      described.add(likeness)
      left[entry.kind]--
      return true
    })
    .map((match) => match.entry)
}

// The best match. If it or a near equal is a good one, also its near equals, and then skills to fill the places left.
function worthAttaching(ranked: readonly Match[], entryCount: number, isLong: boolean): Match[] {
  const matches = convincing(ranked, entryCount)
  const bestScore = matches[0]?.score ?? 0
  const nearEquals = matches.filter(({ score }) => score >= (isLong ? LEAST_SHARE : NEAR_EQUAL) * bestScore)
  const hasGoodOne = nearEquals.some((match) => distinctiveIn(match).length > 1)
  if (!hasGoodOne) return matches.slice(0, 1)
  return [...nearEquals, ...ranked.filter(({ entry, score }) => entry.kind === 'Skill' && score >= LEAST_SHARE * bestScore)]
}

function distinctiveIn({ shared }: Match): string[] {
  return [...shared.keys()].filter((term) => !isEveryday(term))
}

// Whether the query has all the words of a name of two or more, however everyday they are.
function hasWholeName({ ownName, shared }: Match): boolean {
  const name = new Set(termsIn(ownName))
  return name.size > 1 && [...name].every((term) => shared.has(term))
}

// The matches that are unlikely to be chance: those with two distinctive terms in common, or one that stands out.
function convincing(matches: readonly Match[], entryCount: number): Match[] {
  const holders = counted(matches.flatMap(distinctiveIn))
  const isRare = (term: string) => (holders.get(term) ?? 0) <= Math.max(RARE_COUNT, RARE_SHARE * entryCount)
  return matches.filter((match) => {
    const [term, another] = distinctiveIn(match)
    if (!term || another) return Boolean(term)
    const name = termsIn(match.ownName)
    const hasMostOfName = name.filter((part) => match.shared.has(part)).length > name.length / 2
    // Outside the name, one word counts only in a short prompt. Words that no entry has may be of another language.
    return name.includes(term) ? hasMostOfName || isRare(term) : holders.size <= MOST_KNOWN_TERMS && isRare(term)
  })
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
