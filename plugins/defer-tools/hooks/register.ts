import type { Register } from 'claude-code'
import { noteAgent } from './catalog'
import { conversationWith, end } from './conversation'
import { placeTools, placementOf } from './placement'
import { expectNewOutput, expectStoredOutput, unlessRepeated } from './repeats'
import { answerReport, offerReport } from './report'
import { answerSearch, isSearchTool } from './search'
import { shortListing } from './shortening'
import { contextFor } from './suggestions'

// What to move out of context. Edit by hand, or with `dtm add-tool` and `dtm remove-tool`.
// An entry is a tool, `mcp__server__*`, `Skill(name)`, `Skill(plugin:*)`, `Skill(*)`, or the same for `Agent`.
// `Hook(EVENT)` or `Hook(*)` leaves out a hook's output while the same text is in context.
export const DEFERRED_TOOLS: readonly string[] = [
  'Workflow',
  'ScheduleWakeup',
  'ListAgents',
  'CronCreate',
  'CronDelete',
  'CronList',
]

// What stays in context although Claude Code, or a pattern above, would defer it (`dtm keep-tool`).
export const KEPT_TOOLS: readonly string[] = []

// A hook that throws is skipped, so an error here leaves the listings whole and lets the prompt through.
export const register: Register = (on) => {
  const conversation = conversationWith({ source: "the mod's own list", deferred: DEFERRED_TOOLS, kept: KEPT_TOOLS })

  on('session.start', async ($, e, next) => {
    conversation.isInteractive = e.isInteractive
    const started = await next(e)
    await Promise.allSettled([placeTools($, conversation), offerReport($)])
    return started
  })

  on('session.end', (_$, e, next) => {
    end(conversation)
    return next(e)
  })

  on('command.run', (_$, e, next) => {
    expectStoredOutput(conversation)
    return next(e)
  })

  // So that /context is right before the first message.
  on('command.run', { command: 'clear' }, async ($, e, next) => {
    const cleared = await next(e)
    await placeTools($, conversation)
    return cleared
  })

  on('command.run', { command: 'defer-tools' }, ($) => answerReport($, conversation))

  on('tool.describe', async ($, e, next) => {
    const described = await next(e)
    const isDeferred = await placementOf($, conversation, e.tool)
    return isDeferred === undefined ? described : { ...described, isDeferred }
  })

  // This is `tool.offer`, raised however a conversation begins, and when a tool joins it.
  // Claude Code 2.1.308 lacks that event, and would refuse a mod that named it.
  on('tool.*', { for: 'list' }, async ($, e, next) => {
    if (next.is('tool.offer', e)) {
      if (e.agentId && isSearchTool($, e.tool)) conversation.agentsThatSearch.add(e.agentId)
      if (!e.agentId) await placeTools($, conversation, [e.tool])
    }
    return next(e)
  })

  on('agent.offer', async (_$, e, next) => {
    const offer = await next(e)
    noteAgent(conversation, e, offer.isOffered)
    return offer
  })

  on('prompt.attachment', { type: ['skill_listing', 'agent_listing_delta'] }, async ($, e, next) => {
    const attached = await next(e)
    if (attached.text === null) return attached
    const kind = e.type === 'skill_listing' ? 'Skill' : 'Agent'
    return { text: await shortListing($, conversation, kind, attached.text, e.agentId) }
  })

  on('prompt.attachment', { type: ['hook_success', 'hook_additional_context'] }, async ($, e, next) => {
    const attached = await next(e)
    return attached.text === null ? attached : { text: await unlessRepeated($, conversation, e, attached.text) }
  })

  on('session.append', { door: 'response' }, (_$, e, next) => {
    expectNewOutput(conversation, e.agentId)
    return next(e)
  })

  on('turn.step', async function* (_$, e, next) {
    expectStoredOutput(conversation, e.agentId)
    return yield* next(e)
  })

  on('turn.complete', (_$, e, next) => {
    expectStoredOutput(conversation, e.agentId)
    return next(e)
  })

  on('session.compact', (_$, e, next) => {
    expectStoredOutput(conversation, e.agentId)
    return next(e)
  })

  on('prompt.submit', async ($, e, next) => {
    await placeTools($, conversation)
    // A typed /name already says which skill is meant, and a background task's notification is no prompt.
    const isPrompt = !e.command && e.origin.kind !== 'task-notification'
    const context = await contextFor($, conversation, isPrompt ? e.text : '')
    // A prompt that is typed during a turn may arrive while a request is being built.
    if (!e.turnId) expectNewOutput(conversation)
    return next(context ? { ...e, context: [...(e.context ?? []), context] } : e)
  }).catch((_$, e, next) => next(e))

  on('turn.start', (_$, e, next) => {
    // A subagent's task is no prompt, and is known only from here.
    if (e.agentId) conversation.tasks.set(e.agentId, e.text)
    return next(e)
  })

  on('tool.call', { tool: /__SkillSearch$/ }, async ($, e, next) => {
    if (!isSearchTool($, e.tool)) return next(e)
    return { result: await answerSearch($, conversation, e, e.agentId) }
  }).catch((_$, e, next) => next(e))
}
