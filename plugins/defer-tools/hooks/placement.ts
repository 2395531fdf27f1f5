// Moving tools behind ToolSearch, in time for the first request to name them.

import type { EngineInterface } from 'claude-code'
import { readCatalog } from './catalog'
import { type Conversation, listsOf, offerSearchTool } from './conversation'
import { defersSkillsOrAgents, ruleFor } from './lists'
import { isSearchTool } from './search'

// Whether `tool` is deferred, or undefined to leave that to Claude Code.
export async function placementOf($: EngineInterface, conversation: Conversation, tool: string) {
  const place = ruleFor(await listsOf($, conversation), tool)?.place
  // Without these two, nothing that is deferred could be found again.
  if (!place || tool === 'ToolSearch' || isSearchTool($, tool)) return undefined
  return place === 'deferred'
}

// Call this wherever a request may be next. It does its work when a conversation begins,
// and when a listed tool has arrived since, as a slow server's do. `arrived` are the tools to look at.
// The calls in here raise events of their own, so no caller may wait for another's call to finish.
export async function placeTools($: EngineInterface, conversation: Conversation, arrived?: string[]): Promise<void> {
  const isBeginning = !conversation.hasBegun
  conversation.hasBegun = true
  // Tools are deferred even if offering the search tool fails. Without it, the listings stay.
  await Promise.allSettled([isBeginning && offerSearchTool($, conversation), describeEarly($, conversation, arrived)])
}

async function describeEarly($: EngineInterface, conversation: Conversation, arrived?: string[]): Promise<void> {
  const lists = await listsOf($, conversation)
  try {
    const isWaiting = (tool: string) => ruleFor(lists, tool) && !conversation.placed.has(tool)
    if (arrived && !arrived.some(isWaiting)) return
    const waiting = (await $.tool.list()).map((tool) => tool.name).filter(isWaiting)
    for (const tool of waiting) conversation.placed.add(tool)
    // The engine names its deferred tools before it first asks `tool.describe`, so a moved tool
    // would be missing from the next request. A usage summary makes it ask early, with no API call.
    // Reading the catalog asks for one too.
    if (waiting.length) await (defersSkillsOrAgents(lists) ? readCatalog($, conversation) : $.session.usage({ breakdown: 'summary' }))
  } catch {
    // The tools are still deferred, and are named one request later.
  }
}
