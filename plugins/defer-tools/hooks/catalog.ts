// The skills and agents that Claude may use, with no more about them than Claude Code would tell it.

import type { AgentOfferInput, EngineInterface } from 'claude-code'
import { type Conversation, MAIN } from './conversation'
import { type Entry, type Kind, listName } from './listing'

export function noteAgent(conversation: Conversation, offer: AgentOfferInput, isOffered: boolean): void {
  const { agent: name, description, source } = offer
  if (isOffered) conversation.offeredAgents.set(name, { kind: 'Agent', name, description, isBuiltIn: source === 'built-in' })
  else conversation.offeredAgents.delete(name)
}

// Each skill's whole description, which a listing past its cap lacks. Empty where settings allow only the name.
export async function skillDescriptions($: EngineInterface): Promise<Map<string, string>> {
  const [settings, commands] = await Promise.all([$.settings.read(), $.command.list()])
  const overrides = (settings.skillOverrides ?? {}) as Record<string, string>
  return new Map(commands.map(({ name, description }) => [name, overrides[name] === 'name-only' ? '' : description]))
}

// Asked anew each time, since plugins come and go, and a resumed conversation is sent no listing.
export async function usableEntries($: EngineInterface, conversation: Conversation, loop = MAIN): Promise<Entry[]> {
  const kinds = await usableKinds($, conversation, loop)
  const breakdown = (await $.session.usage({ breakdown: 'summary' })).context.breakdown
  const descriptions = await skillDescriptions($)
  const skills = (breakdown?.skills?.skillFrontmatter ?? []).map(({ name }): Entry => {
    const listed = conversation.listed.get(listName('Skill', name))
    const own = descriptions.get(name) ?? ''
    // The listing adds `when_to_use`, unless it was cut short.
    const isFuller = listed && own && listed.description.startsWith(own.slice(0, 200))
    return { kind: 'Skill', name, ...listed, description: isFuller ? listed.description : own }
  })
  const installed = new Set(breakdown?.agents.map((agent) => agent.agentType))
  const agents = [...conversation.offeredAgents.values()]
    .filter((agent) => agent.isBuiltIn || installed.has(agent.name))
    .map((agent) => conversation.listed.get(listName('Agent', agent.name)) ?? agent)
  return [...skills, ...agents].filter((entry) => kinds.has(entry.kind))
}

async function usableKinds($: EngineInterface, conversation: Conversation, loop: string): Promise<Set<string>> {
  if (loop !== MAIN) return conversation.listings.get(loop) ?? new Set<Kind>(['Skill'])
  // Each kind is used through the tool of the same name.
  return new Set((await $.tool.list()).map((tool) => tool.name))
}
