// Rewriting a listing: deferred entries lose their descriptions, unless those are standing ones or fit the task.

import type { EngineInterface } from 'claude-code'
import { MOST_STANDING_BYTES, type Plan, costOf, isDeferredByName, planFor } from './budget'
import { noteListed, readCatalog, usableKinds } from './catalog'
import { type Conversation, MAIN, listsOf } from './conversation'
import { type Entry, type Kind, bytesOf, isDeferred, lineOf, listName, ruleForEntry } from './entries'
import { parseAgents, parseSkills } from './listing'
import { type Lists, defersSkillsOrAgents } from './lists'
import { hasNote, noteOn, sizeOf } from './note'
import { canSearch } from './search'
import { MATCHES_OPENING, matchesFor } from './suggestions'

const KEPT_BYTES = 1600

export async function shortListing($: EngineInterface, conversation: Conversation, kind: Kind, text: string, loop = MAIN) {
  const lists = await listsOf($, conversation)
  if (!defersSkillsOrAgents(lists)) return text
  const sent = conversation.listings.get(loop) ?? new Map()
  const isFirst = !sent.has(kind)
  conversation.listings.set(loop, isFirst ? sent.set(kind, undefined) : sent)
  // The engine asks again about a stored listing, which must not change.
  if (hasNote(text) || text.includes(MATCHES_OPENING)) return text

  const catalog = (isFirst && conversation.catalog) || (await readCatalog($, conversation))
  const descriptions = new Map(catalog.map((entry) => [entry.name, entry.description]))
  const pieces = kind === 'Skill' ? parseSkills(text, descriptions) : parseAgents(text)
  const entries = pieces.map((piece) => piece.entry).filter((entry) => entry !== undefined)
  await noteListed($, conversation, entries)
  if (!(await canSearch($, conversation, loop))) return text

  // The two listings share one budget. The first to come leaves room for what the catalog says of the other.
  const otherKind = kind === 'Skill' ? 'Agent' : 'Skill'
  const hasOther = (await usableKinds($, conversation, loop)).has(otherKind)
  const others = hasOther ? catalog.filter((entry) => entry.kind === otherKind) : []
  const earlier: Plan | undefined = sent.get(otherKind)
  // A skill with `paths` is announced by itself, just when it is wanted.
  const isAnnouncement = kind === 'Skill' && !isFirst && bytesOf(text) <= MOST_STANDING_BYTES
  const plan = isAnnouncement
    ? announced(entries, lists, loop === MAIN ? conversation.attached : [])
    : ofKind(kind, planFor(earlier ? entries : [...entries, ...others], lists, earlier && costOf(earlier)))
  if (isFirst) sent.set(kind, plan)

  const shown: string[] = []
  for (const { text: lines, entry } of pieces) {
    if (!entry) shown.push(lines)
    else if (plan.described.has(entry)) shown.push(lineOf(entry))
    else if (!isDeferred(lists, entry)) {
      // Past its cap, the engine drops descriptions. A kept skill gets its own back.
      const isBare = !lines.includes(': ') && ruleForEntry(lists, entry)?.place === 'kept'
      shown.push(isBare ? lineOf(entry, KEPT_BYTES) : lines)
    }
    if (entry && entry === entries.at(-1) && plan.groups.length) shown.push(noteOn(kind, plan.groups, lists.listingBytes))
  }
  // Skills are listed last, so the task's matches of both kinds go there.
  if (isFirst && (kind === 'Skill' || !others.length)) {
    const all = [...entries, ...others.map((entry) => conversation.listed.get(listName(entry.kind, entry.name)) ?? entry)]
    const isWanted = (entry: Entry) => isDeferred(lists, entry) && !plan.described.has(entry) && !earlier?.described.has(entry)
    const matches = matchesFor(conversation.tasks.get(loop) ?? '', all, isWanted)
    if (matches) shown.push(matches)
  }
  const unnamed = sizeOf(plan.groups.filter((group) => !group.isNamed))
  if (unnamed && loop === MAIN) {
    $.ui.log(`"listing_bytes" is ${lists.listingBytes}, so ${unnamed} ${kind.toLowerCase()}s are only counted, not named. See /defer-tools.`)
  }
  return shown.join('\n')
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
