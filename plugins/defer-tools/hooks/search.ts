// The SkillSearch tool.

import type { EngineInterface } from 'claude-code'
import { usableEntries } from './catalog'
import { type Conversation, MAIN } from './conversation'
import { type Entry, groupOf, linesByKind } from './entries'
import { rank } from './ranking'

const RESULTS_PER_PAGE = 10
const BROWSED_PER_PAGE = 25
const LINE_BYTES = 650

export function isSearchTool($: EngineInterface, tool: string): boolean {
  return tool === `mcp__${$.plugin.name.replace(/[^\w-]/g, '_')}__SkillSearch`
}

// An agent with a list of tools, or a deny rule, may leave the search tool out.
export async function canSearch($: EngineInterface, conversation: Conversation, loop: string): Promise<boolean> {
  if (loop !== MAIN) return conversation.agentsThatSearch.has(loop)
  return (await $.tool.list()).some((tool) => isSearchTool($, tool.name))
}

export async function answerSearch($: EngineInterface, conversation: Conversation, input: object, loop?: string) {
  const { query, page } = input as { query?: unknown; page?: unknown }
  return resultsPage(await usableEntries($, conversation, loop), typeof query === 'string' ? query : '', Math.max(1, Math.floor(Number(page)) || 1))
}

// One page of what `query` finds, and a last line that says whether there is more.
export function resultsPage(entries: readonly Entry[], query: string, page: number): string {
  const found = search(entries, query)
  if (!found.length) return 'No skill or agent matches. Try other words, or go on without one.'
  const size = isBrowsing(query) ? BROWSED_PER_PAGE : RESULTS_PER_PAGE
  const pages = Math.ceil(found.length / size)
  if (page > pages) return `There is no page ${page}: the ${found.length} results end on page ${pages}.`
  const lines = linesByKind(found.slice((page - 1) * size, page * size), LINE_BYTES)
  if (pages === 1) return lines
  return `${lines}\nPage ${page} of ${pages}, with ${found.length} results in all.${page < pages ? ` For more, repeat the query with "page": ${page + 1}.` : ''}`
}

// The entries that `query` names, in full or without their plugin, and then those that share its words.
// `group:*` gives just that group's, and `*` all.
export function search(entries: readonly Entry[], query: string): Entry[] {
  const wanted = new Set(query.toLowerCase().replace(/^\s*(select:|\/)/, '').split(',').map((name) => name.trim()))
  const named = entries.filter((entry) => {
    const names = [entry.name, entry.alias ?? entry.name].flatMap((name) => [name, name.slice(name.lastIndexOf(':') + 1)])
    return [...names, `${groupOf(entry)}:*`, '*'].some((form) => wanted.has(form.toLowerCase()))
  })
  if (named.length && isBrowsing(query)) return named
  return [...new Set([...named, ...rank(entries, query).map((match) => match.entry)])]
}

function isBrowsing(query: string): boolean {
  return query.trim().endsWith('*')
}
