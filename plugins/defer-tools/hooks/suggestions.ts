// What Claude is told in the place of the listings: a short note, and the best matches for each task.

import type { EngineInterface } from 'claude-code'
import { skillDescriptions, usableEntries } from './catalog'
import { type Conversation, MAIN, listsOf } from './conversation'
import { type Entry, type Kind, hasNote, lineOf, namesOf, noteOn, parseAgents, parseSkills } from './listing'
import { type Lists, defersSkillsOrAgents, placeOf } from './lists'
import { bestMatches, isSpecific } from './ranking'
import { byKind, isSearchTool } from './search'

// The first few matches are most often the right ones, so they get more room.
const LEADING_MATCHES = 3
const LEADING_CHARACTERS = 260
const OTHER_CHARACTERS = 140
const KEPT_CHARACTERS = 1500

export async function shortListing($: EngineInterface, conversation: Conversation, kind: Kind, text: string, loop = MAIN) {
  const lists = await listsOf($, conversation)
  // The engine may ask again about a stored listing, which must not change.
  if (!defersSkillsOrAgents(lists) || hasNote(text)) return text
  const sent = conversation.listings.get(loop) ?? new Set()
  const task = sent.has(kind) ? '' : (conversation.tasks.get(loop) ?? '')
  conversation.listings.set(loop, sent.add(kind))
  // Asking takes a while among hundreds of skills, and is of no use if none will be described.
  const describesNone = !task && [...lists].every(([entry, place]) => place === 'deferred' || !entry.startsWith('Skill('))
  const isNeeded = kind === 'Skill' && !(describesNone && lists.has('Skill(*)'))
  const descriptions = isNeeded ? await skillDescriptions($) : new Map<string, string>()
  const pieces = kind === 'Skill' ? parseSkills(text, descriptions) : parseAgents(text)
  const entries = pieces.flatMap((piece) => piece.entry ?? [])
  for (const entry of entries) {
    entry.description ||= descriptions.get(entry.alias ?? entry.name) ?? ''
    for (const name of namesOf(entry)) conversation.listed.set(name, entry)
  }
  const deferred = entries.filter((entry) => isDeferred(lists, entry))
  if (!deferred.length || !(await canSearch($, conversation, loop))) return text

  const matches = bestMatches(entries, task, (entry) => isDeferred(lists, entry))
  const note = [noteOn(deferred), ...(matches.length ? [described(matches)] : [])].join('\n')
  const lastEntry = entries.at(-1)
  return pieces
    .flatMap(({ text: lines, entry }) => {
      if (!entry) return [lines]
      // Past its cap, the engine drops descriptions. A kept skill gets its own back.
      const isBare = !lines.includes(': ') && placeOf(lists, ...namesOf(entry)) === 'kept'
      const own = isDeferred(lists, entry) ? [] : [isBare ? lineOf(entry, KEPT_CHARACTERS) : lines]
      return entry === lastEntry ? [...own, note] : own
    })
    .join('\n')
}

// What to attach to a prompt, if anything.
export async function contextFor($: EngineInterface, conversation: Conversation, prompt: string): Promise<string> {
  const lists = await listsOf($, conversation)
  conversation.tasks.delete(MAIN)
  if (!defersSkillsOrAgents(lists) || !isSpecific(prompt) || !(await canSearch($, conversation, MAIN))) return ''
  const history = JSON.stringify(await $.session.messages({ as: 'api' }))
  // The listings follow the first prompt, and know more than the catalog does before them.
  if (!conversation.listings.has(MAIN) && !history.includes('"role":"assistant"')) {
    conversation.tasks.set(MAIN, prompt)
    return ''
  }
  const entries = await usableEntries($, conversation)
  const matches = bestMatches(entries, prompt, (entry) => isDeferred(lists, entry)).filter((entry) => !isDescribedIn(history, entry))
  return matches.length ? described(matches) : ''
}

// `history` is JSON. A skill may stand there under its other name, so its description tells.
function isDescribedIn(history: string, entry: Entry): boolean {
  const line = JSON.stringify(lineOf(entry, OTHER_CHARACTERS).replace(/\.{3}$/, '')).slice(1, -1)
  const description = line.slice(line.indexOf(': '))
  return history.includes(line.includes(': ') ? description : `\\n${line}\\n`)
}

function isDeferred(lists: Lists, entry: Entry): boolean {
  return placeOf(lists, ...namesOf(entry)) === 'deferred'
}

// An agent with a list of tools, or a deny rule, may leave the search tool out.
async function canSearch($: EngineInterface, conversation: Conversation, loop: string): Promise<boolean> {
  if (loop !== MAIN) return conversation.agentsThatSearch.has(loop)
  return (await $.tool.list()).some((tool) => isSearchTool($, tool.name))
}

function described(matches: readonly Entry[]): string {
  const room = (entry: Entry) => (matches.indexOf(entry) < LEADING_MATCHES ? LEADING_CHARACTERS : OTHER_CHARACTERS)
  return `These may fit the task. ${byKind(matches, (entry) => lineOf(entry, room(entry)))}`
}
