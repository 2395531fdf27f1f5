// Leaving out a hook's output when the same text is still in context.
//
// After a resume or a reload, the engine asks again about stored output, in the very words that it uses for new
// output, and leaving that out would change an earlier message. It asks about stored output as it builds a request,
// and about new output between a prompt or a response and the next request. So only then is anything left out.

import type { EngineInterface, PromptAttachmentInput } from 'claude-code'
import { type Conversation, MAIN, listsOf } from './conversation'
import { bytesOf } from './entries'
import { ruleFor } from './lists'

// The events whose output only informs. That of a Stop hook makes Claude go on, as a block does.
export const REPEATING_EVENTS = ['UserPromptSubmit', 'UserPromptExpansion', 'PreToolUse', 'PostToolUse', 'PostToolUseFailure', 'PostToolBatch']
const LABELS = [' hook success: ', ' hook additional context: ']
const OUTPUT = new RegExp(`^\\S+(?:${LABELS.join('|')})(.+)$`, 's')

export function expectNewOutput(conversation: Conversation, loop = MAIN): void {
  if (!conversation.newOutput.has(loop)) conversation.newOutput.set(loop, new Set())
}

export function expectStoredOutput(conversation: Conversation, loop = MAIN): void {
  conversation.newOutput.delete(loop)
}

// The text to send for a hook's output, which is null for a repeat.
export async function unlessRepeated($: EngineInterface, conversation: Conversation, attachment: PromptAttachmentInput, text: string) {
  const { origin, agentId } = attachment
  const arrived = conversation.newOutput.get(agentId ?? MAIN)
  const output = OUTPUT.exec(text)?.[1]
  if (!arrived || !output || origin.kind !== 'hook' || !REPEATING_EVENTS.includes(origin.event)) return text
  if (ruleFor(await listsOf($, conversation), `Hook(${origin.event})`)?.place !== 'deferred') return text

  // Output that arrives together, as that of parallel tool calls does, is not in the messages yet.
  const hasJustArrived = arrived.has(output)
  arrived.add(output)
  if (!hasJustArrived && !(await isInContext($, output, agentId))) return text
  const { count, bytes } = conversation.dropped.get(origin.event) ?? { count: 0, bytes: 0 }
  conversation.dropped.set(origin.event, { count: count + 1, bytes: bytes + bytesOf(text) })
  return null
}

// The messages are asked, and nothing is remembered, so that the answer holds after a compaction or a rewind.
async function isInContext($: EngineInterface, output: string, agentId?: string): Promise<boolean> {
  const history = JSON.stringify(await $.session.messages({ as: 'api', agentId }))
  return LABELS.some((label) => history.includes(JSON.stringify(`${label}${output}\n</system-reminder>`).slice(1, -1)))
}
