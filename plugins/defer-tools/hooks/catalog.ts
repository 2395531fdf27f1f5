// The skills and agents that Claude may use, with no more about them than Claude Code would tell it.

import type { AgentOfferInput, EngineInterface } from 'claude-code'
import { type Conversation, MAIN } from './conversation'
import { type Entry, type Kind, type Owner, listName } from './entries'

const OWNERS: Record<string, Owner> = {
  userSettings: 'personal',
  projectSettings: 'personal',
  localSettings: 'personal',
  policySettings: 'personal',
  flagSettings: 'personal',
  'built-in': 'built-in',
}
// Only a listing has a skill's `when_to_use`, and a resumed conversation is sent none. So it is kept in the mod's store.
const STORE_KEY = 'listed-descriptions'
const STORE_FORMAT = 1
// Enough of a description to tell that a listing's line begins with it.
const OPENING_CHARACTERS = 200

export function noteAgent(conversation: Conversation, offer: AgentOfferInput, isOffered: boolean): void {
  const { agent: name, description, source } = offer
  if (isOffered) conversation.offeredAgents.set(name, { kind: 'Agent', name, description, owner: OWNERS[source] ?? 'plugin' })
  else conversation.offeredAgents.delete(name)
}

// Asks the engine which skills and agents there are now. It also describes its tools meanwhile.
export async function readCatalog($: EngineInterface, conversation: Conversation): Promise<Entry[]> {
  const [{ context }, settings, commands] = await Promise.all([
    $.session.usage({ breakdown: 'summary' }),
    $.settings.read(),
    $.command.list(),
  ])
  const overrides = (settings.skillOverrides ?? {}) as Record<string, string>
  // These are whole, unlike those of a listing that is past its cap.
  const descriptions = new Map(commands.map(({ name, description }) => [name, overrides[name] === 'name-only' ? '' : description]))
  const skills = (context.breakdown?.skills?.skillFrontmatter ?? []).map(
    ({ name, source }): Entry => ({ kind: 'Skill', name, description: descriptions.get(name) ?? '', owner: OWNERS[source] ?? 'plugin' }),
  )
  const installed = new Set(context.breakdown?.agents.map((agent) => agent.agentType))
  const agents = [...conversation.offeredAgents.values()].filter((agent) => agent.owner === 'built-in' || installed.has(agent.name))
  conversation.catalog = [...skills, ...agents]
  return conversation.catalog
}

// What `loop` can use now, with all that listings have said of it.
export async function usableEntries($: EngineInterface, conversation: Conversation, loop = MAIN): Promise<Entry[]> {
  const [kinds, catalog, stored] = await Promise.all([usableKinds($, conversation, loop), readCatalog($, conversation), readStored($)])
  return catalog
    .filter((entry) => kinds.has(entry.kind))
    .map((entry) => {
      const listed = conversation.listed.get(listName(entry.kind, entry.name))
      const fuller = listed?.description ?? (entry.kind === 'Skill' ? stored.get(entry.name) : undefined)
      const isCurrent = fuller && (entry.description ? addsTo(fuller, entry.description) : listed)
      return { ...entry, ...listed, description: isCurrent ? fuller : entry.description }
    })
}

// Completes the entries of a listing from the catalog, and remembers what only the listing says.
export async function noteListed($: EngineInterface, conversation: Conversation, entries: readonly Entry[]): Promise<void> {
  const known = new Map(conversation.catalog?.map((entry) => [listName(entry.kind, entry.name), entry]))
  const stored = entries[0]?.kind === 'Skill' ? await readStored($) : new Map<string, string>()
  const before = JSON.stringify([...stored])
  for (const entry of entries) {
    const name = entry.alias ?? entry.name
    const original = known.get(listName(entry.kind, name)) ?? (entry.kind === 'Agent' ? conversation.offeredAgents.get(name) : undefined)
    if (entry.kind === 'Skill' && entry.description && original?.description) {
      if (addsTo(entry.description, original.description)) stored.set(name, entry.description)
      else stored.delete(name)
    }
    entry.owner = original?.owner
    entry.description ||= original?.description ?? ''
    conversation.listed.set(listName(entry.kind, entry.name), entry).set(listName(entry.kind, name), entry)
  }
  if (JSON.stringify([...stored]) !== before) await $.store.set(STORE_KEY, { format: STORE_FORMAT, skills: [...stored] }).catch(() => {})
}

// Each kind is used through the tool of the same name.
export async function usableKinds($: EngineInterface, conversation: Conversation, loop: string): Promise<Set<string>> {
  if (loop !== MAIN) return new Set<Kind>(['Skill', ...(conversation.listings.get(loop)?.keys() ?? [])])
  return new Set((await $.tool.list()).map((tool) => tool.name))
}

async function readStored($: EngineInterface): Promise<Map<string, string>> {
  const stored = (await $.store.get(STORE_KEY).catch(() => undefined)) as { format: number; skills: [string, string][] } | undefined
  return new Map(stored?.format === STORE_FORMAT ? stored.skills : [])
}

function addsTo(listed: string, description: string): boolean {
  return listed.length > description.length && listed.startsWith(description.slice(0, OPENING_CHARACTERS))
}
