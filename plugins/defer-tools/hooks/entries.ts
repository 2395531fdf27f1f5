// A skill or agent, and the line that describes it.

import { type Lists, type Rule, ruleFor } from './lists'

export type Kind = 'Skill' | 'Agent'
// 'personal' covers the project's too.
export type Owner = 'personal' | 'built-in' | 'plugin'
// `alias` is a skill's name in its frontmatter, where that differs from its folder's.
export type Entry = { kind: Kind; name: string; alias?: string; description: string; owner?: Owner }

const UTF8 = new TextEncoder()
const HEADINGS = { Skill: 'Skills, for the Skill tool:', Agent: 'Agent types, for the Agent tool:' }

// `Skill(name)` or `Agent(name)`, as the lists write it.
export function listName(kind: Kind, name: string): string {
  return `${kind}(${name})`
}

export function ruleForEntry(lists: Lists, { kind, name, alias }: Entry): Rule | undefined {
  return ruleFor(lists, listName(kind, name), alias && listName(kind, alias))
}

export function isDeferred(lists: Lists, entry: Entry): boolean {
  return ruleForEntry(lists, entry)?.place === 'deferred'
}

// The plugin whose name is the entry's prefix, if there is one.
export function pluginOf({ name, owner }: Entry): string | undefined {
  return owner === 'personal' ? undefined : /^([^:]+):/.exec(name)?.[1]
}

// The name under which the entry is counted, and browsed as `group:*`.
export function groupOf(entry: Entry): string {
  return pluginOf(entry) ?? (entry.owner === 'plugin' ? 'other' : (entry.owner ?? 'other'))
}

// The size of `text` in a request, as dtm measures it: in JSON, as UTF-8.
export function bytesOf(text: string): number {
  return UTF8.encode(JSON.stringify(text)).length - 2
}

// The entry as one line of a listing, with its description cut to fit `mostBytes`.
export function lineOf({ name, description }: Entry, mostBytes = Infinity): string {
  const whole = description.replace(/\s+/g, ' ').trim()
  if (!whole) return `- ${name}`
  if (bytesOf(`- ${name}: ${whole}`) <= mostBytes) return `- ${name}: ${whole}`
  let room = mostBytes - bytesOf(`- ${name}: ...`)
  const fitting = [...whole.slice(0, mostBytes)].filter((character) => (room -= bytesOf(character)) >= 0)
  return `- ${name}: ${fitting.join('')}...`
}

// A line for each entry, under a heading that names the tool to use it with.
export function linesByKind(entries: readonly Entry[], mostBytes: number): string {
  return [...new Set(entries.map((entry) => entry.kind))]
    .flatMap((kind) => [HEADINGS[kind], ...entries.filter((entry) => entry.kind === kind).map((entry) => lineOf(entry, mostBytes))])
    .join('\n')
}
