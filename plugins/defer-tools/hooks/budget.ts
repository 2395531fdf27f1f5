// Sharing `listing_bytes` between the names of deferred skills and agents, and the descriptions that always stay.

import { type Entry, bytesOf, groupOf, isDeferred, lineOf, pluginOf, ruleForEntry } from './entries'
import type { Lists } from './lists'

export const MOST_STANDING_BYTES = 4000
const LINE_END_BYTES = 2
// A description that asks to be used without being asked for, in a sentence that has no negation before that.
const STANDING_ORDER =
  /\bproactive|\b(?:always|must|automatically) (?:be )?(?:use|run|invoke|load|call|consult)|\b(?:use|run|invoke|load)\b[^.]{0,40}\b(?:before|after) (?:any|every|each)\b|\bunprompted|\bwithout being asked/i
const NEGATION = /(?:\bnot|\bnever|n't)\b[^.;:,]{0,40}$/i

// The entries of one kind and plugin. One that is not `isNamed` has shrunk to its name and a count.
export type Group = { name: string; entries: Entry[]; isNamed: boolean }
// What Claude is told of the deferred entries: some are `described`, and the rest are in `groups`.
export type Plan = { described: Set<Entry>; groups: Group[] }
// What the conversation's earlier listing took of the room for descriptions, and of the whole.
export type Spent = { standing: number; total: number }

export function planFor(entries: readonly Entry[], lists: Lists, spent: Spent = { standing: 0, total: 0 }): Plan {
  const deferred = entries.filter((entry) => isDeferred(lists, entry))
  const room = lists.listingBytes - spent.total
  // Descriptions give way to names, but keep half of a budget that cannot hold both.
  const beyondNames = room - sumOf(grouped(deferred).map(namesBytes))
  const share = Math.max(beyondNames, lists.listingBytes / 2 - spent.standing)
  const described = standingEntries(deferred, lists, Math.min(MOST_STANDING_BYTES - spent.standing, share, room))
  const groups = grouped(deferred.filter((entry) => !described.has(entry)))
  shrink(groups, room - sumOf([...described].map(descriptionBytes)))
  return { described, groups }
}

export function costOf({ described, groups }: Plan): Spent {
  const standing = sumOf([...described].map(descriptionBytes))
  return { standing, total: standing + sumOf(groups.filter((group) => group.isNamed).map(namesBytes)) }
}

// A group's names, as in `tea:{brew, pour}`.
export function namesOf({ entries }: Group): string {
  const plugin = entries[0] && pluginOf(entries[0])
  if (!plugin || entries.length === 1) return entries.map((entry) => entry.name).join(', ')
  return `${plugin}:{${entries.map((entry) => entry.name.slice(plugin.length + 1)).join(', ')}}`
}

export function isDeferredByName(lists: Lists, entry: Entry): boolean {
  const rule = ruleForEntry(lists, entry)
  return rule?.place === 'deferred' && !rule.entry.endsWith('*)')
}

// The entries whose descriptions stay. A description is whole or absent, since its order may be its last sentence.
function standingEntries(deferred: readonly Entry[], lists: Lists, room: number): Set<Entry> {
  const candidates = deferred
    .filter((entry) => entry.description && !isDeferredByName(lists, entry))
    .flatMap((entry) => {
      const priority = priorityOf(entry)
      return priority ? [{ entry, priority, bytes: descriptionBytes(entry) }] : []
    })
    .sort((a, b) => a.priority - b.priority || a.bytes - b.bytes)
  const chosen = new Set<Entry>()
  for (const { entry, bytes } of candidates) {
    if (bytes > room) continue
    chosen.add(entry)
    room -= bytes
  }
  return chosen
}

// An entry's turn for a standing description, from 1. Undefined if it has no claim to one.
function priorityOf({ kind, owner, description }: Entry): number | undefined {
  if (owner === 'built-in') return kind === 'Agent' ? 3 : undefined
  const order = STANDING_ORDER.exec(description)
  const hasOrder = order !== null && !NEGATION.test(description.slice(0, order.index))
  if (owner === 'personal') return hasOrder ? 1 : 2
  return hasOrder ? 4 : undefined
}

function grouped(entries: readonly Entry[]): Group[] {
  const groups = new Map<string, Group>()
  for (const entry of entries) {
    const name = groupOf(entry)
    const key = `${entry.kind} ${pluginOf(entry) ? 'plugin' : ''} ${name}`
    const group = groups.get(key) ?? { name, entries: [], isNamed: true }
    group.entries.push(entry)
    groups.set(key, group)
  }
  return [...groups.values()]
}

// Takes the names from the largest groups until the rest fit in `room`. The user's own go last.
function shrink(groups: readonly Group[], room: number): void {
  const sized = groups.map((group) => ({ group, bytes: namesBytes(group), isOwn: group.entries[0]?.owner === 'personal' }))
  let excess = sumOf(sized.map(({ bytes }) => bytes)) - room
  for (const { group, bytes } of sized.sort((a, b) => Number(a.isOwn) - Number(b.isOwn) || b.bytes - a.bytes)) {
    if (excess <= 0) return
    group.isNamed = false
    excess -= bytes
  }
}

function descriptionBytes(entry: Entry): number {
  return bytesOf(lineOf(entry)) + LINE_END_BYTES
}

function namesBytes(group: Group): number {
  return bytesOf(namesOf(group)) + LINE_END_BYTES
}

function sumOf(numbers: readonly number[]): number {
  return numbers.reduce((sum, number) => sum + number, 0)
}
