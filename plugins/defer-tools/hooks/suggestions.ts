// What Claude is told in the place of the listings: a short note, and the best matches for each task.

import type { EngineInterface } from 'claude-code'
import { skillDescriptions, usableEntries } from './catalog'
import { type Conversation, MAIN, listsOf } from './conversation'
import { type Entry, type Kind, hasNote, lineOf, listName, noteOn, parseAgents, parseSkills } from './listing'
import { type Lists, type Place, defersEverySkill, defersSkillsOrAgents, placeOf } from './lists'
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
  const isNeeded = kind === 'Skill' && (task || !defersEverySkill(lists))
  const descriptions = isNeeded ? await skillDescriptions($) : new Map<string, string>()
  const pieces = kind === 'Skill' ? parseSkills(text, descriptions) : parseAgents(text)
  const entries = pieces.map((piece) => piece.entry).filter((entry) => entry !== undefined)
  for (const entry of entries) {
    entry.description ||= descriptions.get(entry.alias ?? entry.name) ?? ''
    conversation.listed.set(listName(kind, entry.name), entry)
    if (entry.alias) conversation.listed.set(listName(kind, entry.alias), entry)
  }
  const deferred = new Set(entries.filter((entry) => placeOfEntry(lists, entry) === 'deferred'))
  if (!deferred.size || !(await canSearch($, conversation, loop))) return text

  const matches = bestMatches(entries, task, (entry) => deferred.has(entry))
  const note = [noteOn([...deferred]), ...(matches.length ? [described(matches)] : [])].join('\n')
  const lastEntry = entries.at(-1)
  const shown: string[] = []
  for (const { text: lines, entry } of pieces) {
    if (!entry) shown.push(lines)
    else if (!deferred.has(entry)) {
      // Past its cap, the engine drops descriptions. A kept skill gets its own back.
      const isBare = !lines.includes(': ') && placeOfEntry(lists, entry) === 'kept'
      shown.push(isBare ? lineOf(entry, KEPT_CHARACTERS) : lines)
    }
    if (entry === lastEntry) shown.push(note)
  }
  return shown.join('\n')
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
  const isDeferred = (entry: Entry) => placeOfEntry(lists, entry) === 'deferred'
  const matches = bestMatches(entries, prompt, isDeferred).filter((entry) => !isDescribedIn(history, entry))
  return matches.length ? described(matches) : ''
}

// `history` is JSON. A skill may stand there under its other name, so its description tells.
function isDescribedIn(history: string, entry: Entry): boolean {
  const line = JSON.stringify(lineOf(entry, OTHER_CHARACTERS).replace(/\.{3}$/, '')).slice(1, -1)
  const description = line.slice(line.indexOf(': '))
  return history.includes(line.includes(': ') ? description : `\\n${line}\\n`)
}

function placeOfEntry(lists: Lists, { kind, name, alias }: Entry): Place | undefined {
  return placeOf(lists, listName(kind, name), alias && listName(kind, alias))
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
