// What the mod knows about the running conversation. The lists are read once for each, so its requests agree.

import type { EngineInterface } from 'claude-code'
import type { Plan } from './budget'
import type { Entry, Kind } from './entries'
import { type Layer, type Lists, combine, defersSkillsOrAgents } from './lists'
import { readLayers } from './scopes'

// Stands for the main conversation where subagents have their ids.
export const MAIN = ''

export type Conversation = {
  readonly ownLists: Layer
  lists?: Promise<Lists>
  hasBegun?: boolean
  isInteractive?: boolean
  searchTool?: { dispose?: () => Promise<void> }
  // The tools that the engine has asked about, or is asking about.
  readonly placed: Set<string>
  // The skills and agents that the engine had when it was last asked.
  catalog?: Entry[]
  // What the engine listed, by `Skill(name)` and `Agent(name)`.
  readonly listed: Map<string, Entry>
  readonly offeredAgents: Map<string, Entry>
  // By subagent or MAIN: its first listing of each kind, and the task whose matches go with those.
  readonly listings: Map<string, Map<Kind, Plan | undefined>>
  readonly tasks: Map<string, string>
  // The names of the latest prompt's matches.
  attached?: string[]
  readonly agentsThatSearch: Set<string>
  // By subagent or MAIN, only while hooks' output is known to be new: what has arrived since the last request.
  readonly newOutput: Map<string, Set<string>>
  // The repeats that were left out, by event.
  readonly dropped: Map<string, { count: number; bytes: number }>
}

export function conversationWith(ownLists: Layer): Conversation {
  return {
    ownLists,
    placed: new Set(),
    listed: new Map(),
    offeredAgents: new Map(),
    listings: new Map(),
    tasks: new Map(),
    agentsThatSearch: new Set(),
    newOutput: new Map(),
    dropped: new Map(),
  }
}

export function listsOf($: EngineInterface, conversation: Conversation): Promise<Lists> {
  conversation.lists ??= readLayers($)
    .catch(() => [])
    .then((layers) => combine([conversation.ownLists, ...layers]))
  return conversation.lists
}

export function end(conversation: Conversation): void {
  conversation.lists = conversation.catalog = undefined
  conversation.hasBegun = false
  const { placed, listed, listings, tasks, newOutput, dropped } = conversation
  for (const known of [placed, listed, listings, tasks, newOutput, dropped]) known.clear()
}

export async function offerSearchTool($: EngineInterface, conversation: Conversation): Promise<void> {
  if (!defersSkillsOrAgents(await listsOf($, conversation))) {
    await conversation.searchTool?.dispose?.()
    conversation.searchTool = undefined
    return
  }
  // A `tool.list` hook adds a tool sooner, but not under the name that users' rules have, nor on Claude Code 2.1.308.
  conversation.searchTool ??= await $.tool.register({
    name: 'SkillSearch',
    description: 'Describes skills and agents: by name, by purpose, or all of a plugin with plugin:*.',
    inputSchema: { type: 'object', properties: { query: { type: 'string' }, page: { type: 'integer' } }, required: ['query'] },
    isDeferred: false,
    isReadOnly: true,
    isConcurrencySafe: true,
  })
}
