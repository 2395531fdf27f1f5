// The note that names a listing's deferred entries. A conversation keeps it after the mod is uninstalled,
// so it must make sense without SkillSearch.

import { type Group, namesOf } from './budget'
import { type Kind, bytesOf } from './entries'

// So that a budget of 0 gives a request of one size, however many plugins there are.
const LEAST_ROOM_FOR_COUNTS = 1200
const COUNTS_OPENING = 'Only counted (SkillSearch for group:* names them; without that tool, the user can run /clear): '

export function noteOn(kind: Kind, groups: readonly Group[], listingBytes: number): string {
  const named = groups.filter((group) => group.isNamed).map(namesOf)
  const shrunk = groups.filter((group) => !group.isNamed)
  const lines = [
    `Not described here: ${sizeOf(groups)} ${kind.toLowerCase()}s, which count as listed. ` +
      `Call any that fits the task with the ${kind} tool; SkillSearch, if you have it, describes them.` +
      (named.some((names) => names.endsWith('}')) ? ' a:{b, c} means a:b and a:c.' : ''),
    ...named,
  ]
  if (shrunk.length) {
    lines.push(COUNTS_OPENING + countsOf(shrunk, Math.max(LEAST_ROOM_FOR_COUNTS, listingBytes)))
  }
  return lines.join('\n')
}

export function hasNote(text: string): boolean {
  return /^Not described here: \d+ (skills|agents)\b/m.test(text)
}

// What each note in `text` says of the groups that it only counts.
export function countsIn(text: string): string[] {
  return text.split('\n').filter((line) => line.startsWith(COUNTS_OPENING)).map((line) => line.slice(COUNTS_OPENING.length))
}

// The groups as `name (count)`, largest first. Those past `room` are counted together.
export function countsOf(groups: readonly Group[], room: number): string {
  const counts: string[] = []
  const waiting = [...groups].sort((a, b) => b.entries.length - a.entries.length)
  for (const { name, entries } of waiting) {
    const count = `${name} (${entries.length})`
    room -= bytesOf(`${count}, `)
    if (room < 0) break
    counts.push(count)
  }
  const rest = waiting.slice(counts.length)
  return [...counts, ...(rest.length ? [`${rest.length} more groups (${sizeOf(rest)})`] : [])].join(', ')
}

export function sizeOf(groups: readonly Group[]): number {
  return groups.reduce((sum, group) => sum + group.entries.length, 0)
}
