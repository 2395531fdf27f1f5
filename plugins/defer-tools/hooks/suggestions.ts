// The descriptions that are attached to a task because they match it.

import type { EngineInterface } from 'claude-code'
import { usableEntries } from './catalog'
import { type Conversation, MAIN, listsOf } from './conversation'
import { type Entry, isDeferred, lineOf, linesByKind } from './entries'
import { defersSkillsOrAgents } from './lists'
import { bestMatches, isSpecific } from './ranking'
import { canSearch } from './search'

export const MATCHES_OPENING = 'These may fit the task. '
// Six such lines, with their headings, stay under 2,200 bytes.
const LINE_BYTES = 310

// The text to attach to `task`, which is empty if nothing fits it.
export function matchesFor(task: string, entries: readonly Entry[], isWanted: (entry: Entry) => boolean): string {
  return attachmentOf(bestMatches(entries, task, isWanted))
}

// The text to attach to a prompt of the main conversation, if any.
export async function contextFor($: EngineInterface, conversation: Conversation, prompt: string): Promise<string> {
  const lists = await listsOf($, conversation)
  conversation.tasks.delete(MAIN)
  conversation.attached = undefined
  if (!defersSkillsOrAgents(lists) || !isSpecific(prompt) || !(await canSearch($, conversation, MAIN))) return ''
  const history = JSON.stringify(await $.session.messages({ as: 'api' }))
  // The listings follow the first prompt, and know more than the catalog does before them.
  if (!conversation.listings.has(MAIN) && !history.includes('"role":"assistant"')) {
    conversation.tasks.set(MAIN, prompt)
    return ''
  }
  const matches = bestMatches(await usableEntries($, conversation), prompt, (entry) => isDeferred(lists, entry))
  conversation.attached = matches.map((entry) => entry.name)
  return attachmentOf(matches.filter((entry) => !isDescribedIn(history, entry)))
}

function attachmentOf(matches: readonly Entry[]): string {
  return matches.length ? `${MATCHES_OPENING}${linesByKind(matches, LINE_BYTES)}` : ''
}

// `history` is JSON. A skill may stand there under its other name, so the start of its description tells.
function isDescribedIn(history: string, entry: Entry): boolean {
  const line = JSON.stringify(lineOf(entry, LINE_BYTES / 2).replace(/\.{3}$/, '')).slice(1, -1)
  return history.includes(line.includes(': ') ? line.slice(line.indexOf(': ')) : `\\n${line}\\n`)
}
