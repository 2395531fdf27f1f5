// Rewriting a listing: deferred entries lose their descriptions, unless those are standing ones or fit the task.

import type { EngineInterface } from 'claude-code'
import { MOST_STANDING_BYTES, type Plan, costOf, isDeferredByName, planFor } from './budget'
import { noteListed, readCatalog, usableKinds } from './catalog'
import { type Conversation, MAIN, listsOf } from './conversation'
import { type Entry, type Kind, bytesOf, isDeferred, lineOf, listName, ruleForEntry } from './entries'
import { type Piece, parseAgents, parseSkills } from './listing'
import { type Lists, defersSkillsOrAgents } from './lists'
import { hasNote, noteOn, sizeOf } from './note'
import { canSearch } from './search'
import { MATCHES_OPENING, matchesFor } from './suggestions'

const KEPT_BYTES = 1600

// One listing as the engine wrote it, for the main conversation or the subagent that `loop` names.
type Listing = {
  kind: Kind
  loop: string
  text: string
  // Whether no listing of this kind came before it.
  isFirst: boolean
  pieces: readonly Piece[]
  entries: readonly Entry[]
  // What is known of the other kind, if that can be used here.
  others: readonly Entry[]
}

export async function shortListing($: EngineInterface, conversation: Conversation, kind: Kind, text: string, loop = MAIN) {
  const lists = await listsOf($, conversation)
  if (!defersSkillsOrAgents(lists)) return text
  const plans = conversation.listings.get(loop) ?? new Map()
  const isFirst = !plans.has(kind)
  if (isFirst) plans.set(kind, undefined)
  conversation.listings.set(loop, plans)
  // The engine asks again about a stored listing, which must not change.
  if (hasNote(text) || text.includes(MATCHES_OPENING)) return text

  const catalog = (isFirst && conversation.catalog) || (await readCatalog($, conversation))
  const pieces = parse(kind, text, catalog)
  const entries = pieces.map((piece) => piece.entry).filter((entry) => entry !== undefined)
  await noteListed($, conversation, entries)
  if (!(await canSearch($, conversation, loop))) return text

  const otherKind = kind === 'Skill' ? 'Agent' : 'Skill'
  const hasOther = (await usableKinds($, conversation, loop)).has(otherKind)
  // A catalog that was read before the first prompt has no agents, but their listing has come by now.
  const known = plans.has(otherKind) ? [...new Set(conversation.listed.values())] : catalog
  const others = hasOther ? known.filter((entry) => entry.kind === otherKind) : []
  const listing: Listing = { kind, loop, text, isFirst, pieces, entries, others }
  const earlier: Plan | undefined = plans.get(otherKind)
  const plan = planListing(listing, conversation, lists, earlier)
  if (isFirst) plans.set(kind, plan)
  if (loop === MAIN) logUnnamed($, kind, plan, lists)

  const shown = shortLines(listing, plan, lists)
  const matches = taskMatches(listing, conversation, lists, earlier ? [plan, earlier] : [plan])
  if (matches) shown.push(matches)
  return shown.join('\n')
}

function parse(kind: Kind, text: string, catalog: readonly Entry[]): Piece[] {
  if (kind === 'Agent') return parseAgents(text)
  return parseSkills(text, new Map(catalog.map((entry) => [entry.name, entry.description])))
}

// `earlier` is the plan of the other kind's listing, if that came first.
function planListing(listing: Listing, conversation: Conversation, lists: Lists, earlier: Plan | undefined): Plan {
  const { kind, loop, text, isFirst, entries, others } = listing
  // A skill with `paths` is announced by itself, just when it is wanted.
  if (kind === 'Skill' && !isFirst && bytesOf(text) <= MOST_STANDING_BYTES) {
    return announced(entries, lists, loop === MAIN ? conversation.attached : [])
  }
  // The two listings share one budget. The first to come leaves room for what the catalog says of the other.
  return ofKind(kind, earlier ? planFor(entries, lists, costOf(earlier)) : planFor([...entries, ...others], lists))
}

// The listing's lines without the deferred entries, and after the last entry a note that names those.
function shortLines({ kind, pieces, entries }: Listing, plan: Plan, lists: Lists): string[] {
  const shown: string[] = []
  for (const { text, entry } of pieces) {
    if (!entry) shown.push(text)
    else if (plan.described.has(entry)) shown.push(lineOf(entry))
    else if (!isDeferred(lists, entry)) {
      // Past its cap, the engine drops descriptions. A kept skill gets its own back.
      const isBare = !text.includes(': ') && ruleForEntry(lists, entry)?.place === 'kept'
      shown.push(isBare ? lineOf(entry, KEPT_BYTES) : text)
    }
    if (entry && entry === entries.at(-1) && plan.groups.length) shown.push(noteOn(kind, plan.groups, lists.listingBytes))
  }
  return shown
}

// The descriptions of the deferred entries that fit the task, unless one of `plans` describes them anyway.
function taskMatches(listing: Listing, conversation: Conversation, lists: Lists, plans: readonly Plan[]) {
  const { kind, loop, isFirst, entries, others } = listing
  // Skills are listed last, so the matches of both kinds go there.
  const isLast = kind === 'Skill' || !others.length
  if (!isFirst || !isLast) return undefined
  const asListed = others.map((entry) => conversation.listed.get(listName(entry.kind, entry.name)) ?? entry)
  const isWanted = (entry: Entry) => isDeferred(lists, entry) && !plans.some((plan) => plan.described.has(entry))
  return matchesFor(conversation.tasks.get(loop) ?? '', [...entries, ...asListed], isWanted)
}

function logUnnamed($: EngineInterface, kind: Kind, plan: Plan, lists: Lists): void {
  const unnamed = sizeOf(plan.groups.filter((group) => !group.isNamed))
  if (!unnamed) return
  $.ui.log(`"listing_bytes" is ${lists.listingBytes}, so ${unnamed} ${kind.toLowerCase()}s are only counted, not named. See /defer-tools.`)
}

// The plan for skills that arrive in mid-conversation. All are described, unless deferred by name or just `attached`.
function announced(entries: readonly Entry[], lists: Lists, attached: readonly string[] = []): Plan {
  const named = entries.filter((entry) => isDeferredByName(lists, entry) || attached.includes(entry.alias ?? entry.name))
  const described = new Set(entries.filter((entry) => isDeferred(lists, entry) && !named.includes(entry)))
  return { groups: planFor(named.map((entry) => ({ ...entry, description: '' })), lists).groups, described }
}

function ofKind(kind: Kind, { described, groups }: Plan): Plan {
  return {
    described: new Set([...described].filter((entry) => entry.kind === kind)),
    groups: groups.filter((group) => group.entries[0]?.kind === kind),
  }
}
