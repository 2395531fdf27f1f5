// The SkillSearch tool.

import type { EngineInterface } from 'claude-code'
import { usableEntries } from './catalog'
import type { Conversation } from './conversation'
import { type Entry, lineOf } from './listing'
import { rank } from './ranking'

const MOST_RESULTS = 10
const MOST_CHARACTERS = 600
const HEADINGS = { Skill: 'Skills, for the Skill tool:', Agent: 'Agent types, for the Agent tool:' }

export function isSearchTool($: EngineInterface, tool: string): boolean {
  return tool === `mcp__${$.plugin.name.replace(/[^\w-]/g, '_')}__SkillSearch`
}

export async function answerSearch($: EngineInterface, conversation: Conversation, query: unknown, loop?: string) {
  const found = search(await usableEntries($, conversation, loop), typeof query === 'string' ? query : '')
  if (!found.length) return 'No skill or agent matches. Try other words, or go on without one.'
  return byKind(found, (entry) => lineOf(entry, MOST_CHARACTERS))
}

// Those that `query` names come first: in full, without their plugin, or as `plugin:*`.
export function search(entries: readonly Entry[], query: string): Entry[] {
  const wanted = new Set(query.toLowerCase().replace(/^\s*(select:|\/)/, '').split(',').map((name) => name.trim()))
  const isNamed = (name = '') => [name, name.split(':').at(-1), name.replace(/:.*/, ':*')].some((form) => form && wanted.has(form))
  const named = entries.filter((entry) => isNamed(entry.name.toLowerCase()) || isNamed(entry.alias?.toLowerCase()))
  const ranked = rank(entries, query).map((match) => match.entry)
  return [...new Set([...named, ...ranked])].slice(0, MOST_RESULTS)
}

export function byKind(entries: readonly Entry[], line: (entry: Entry) => string): string {
  return [...new Set(entries.map((entry) => entry.kind))]
    .flatMap((kind) => [HEADINGS[kind], ...entries.filter((entry) => entry.kind === kind).map(line)])
    .join('\n')
}
