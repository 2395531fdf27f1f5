// /defer-tools: what the mod does in this conversation, for the user alone.

import type { CommandRunResult, EngineInterface } from 'claude-code'
import { planFor } from './budget'
import { usableEntries } from './catalog'
import { type Conversation, MAIN, listsOf } from './conversation'
import { type Entry, ruleForEntry } from './entries'
import { type Lists, type Rule, defersSkillsOrAgents, ruleFor } from './lists'
import { countsIn, countsOf } from './note'
import { REPEATING_EVENTS } from './repeats'
import { canSearch } from './search'
import { MATCHES_OPENING } from './suggestions'

type Message = { role: string; content: unknown }

const MARKUP = /[\\`*_~[\]<>]/g
const RECENT_PROMPTS = 5
const PROMPT_CHARACTERS = 50
// The first release known to keep a command's text out of requests.
const DISPLAY_ONLY_SINCE = '2.1.358'

export async function offerReport($: EngineInterface): Promise<void> {
  await $.command.register({ name: 'defer-tools', description: 'Show what is deferred, and what was attached to your prompts' })
}

export async function answerReport($: EngineInterface, conversation: Conversation): Promise<CommandRunResult> {
  const lines = await reportLines($, conversation)
  const { version } = await $.session.version()
  if (version.localeCompare(DISPLAY_ONLY_SINCE, 'en', { numeric: true }) >= 0) {
    const text = lines.join('\n')
    // An interactive conversation shows the text as Markdown.
    return { text: conversation.isInteractive ? text.replace(MARKUP, '\\$&') : text, isTextDisplayOnly: true }
  }
  for (const line of lines.filter(Boolean)) $.ui.log(line)
  return {}
}

async function reportLines($: EngineInterface, conversation: Conversation): Promise<string[]> {
  const lists = await listsOf($, conversation)
  const [tools, entries, messages] = await Promise.all([$.tool.list(), usableEntries($, conversation), $.session.messages({ as: 'api' })])
  const toolNames = tools.map((tool) => tool.name)
  const lines = [
    ...lists.layers.filter((layer) => layer.error).map(({ source, error }) => `Could not read ${source}, so it is ignored: ${error}`),
    ...ruleLines(lists, [...toolNames.map((name) => ruleFor(lists, name)), ...entries.map((entry) => ruleForEntry(lists, entry))]),
    ...(toolNames.includes('ToolSearch') ? [] : ['ToolSearch is off, so no tool is deferred.']),
    ...droppedLines(conversation, lists),
    '',
  ]
  if (!defersSkillsOrAgents(lists)) return [...lines, 'No skill or agent is deferred.']
  if (!(await canSearch($, conversation, MAIN))) return [...lines, 'SkillSearch is denied, so skills and agents are listed in full.']
  const attached = attachmentLines(messages).slice(-RECENT_PROMPTS)
  return [...lines, ...budgetLines(entries, lists, messages), '', attached.length ? 'Attached to the last prompts:' : 'No prompt yet.', ...attached]
}

// Each list's entries. `applied` has the rule that decides about each tool, skill and agent here.
function ruleLines(lists: Lists, applied: readonly (Rule | undefined)[]): string[] {
  const shown = (rule: Rule) => {
    const count = applied.filter((other) => other === rule).length
    if (count) return rule.entry.includes('*') ? `${rule.entry} (${count})` : rule.entry
    // The engine tells of its agents only when it sends a request, and of hooks only when they speak.
    return /^(Agent|Hook)\(/.test(rule.entry) ? rule.entry : `${rule.entry} (not here)`
  }
  const lines = lists.layers.flatMap((layer) =>
    Object.entries({ deferred: 'Deferred', kept: 'Kept' }).flatMap(([place, label]) => {
      const rules = [...lists.rules.values()].filter((rule) => rule.layer === layer && rule.place === place)
      return rules.length ? [`${label} by ${layer.source}: ${rules.map(shown).join(', ')}`] : []
    }),
  )
  return lines.length ? lines : ['The lists are empty.']
}

function droppedLines({ dropped }: Conversation, lists: Lists): string[] {
  if (!REPEATING_EVENTS.some((event) => ruleFor(lists, `Hook(${event})`)?.place === 'deferred')) return []
  const events = [...dropped].map(([event, { count, bytes }]) => `${count} of ${event} (${bytes} bytes)`)
  return [`Repeats of hook output dropped since this conversation was opened: ${events.join(', ') || 'none'}.`]
}

// What the budget hid from this conversation or, before its first prompt, what it will hide.
function budgetLines(entries: readonly Entry[], lists: Lists, messages: readonly Message[]): string[] {
  const hasBegun = messages.some((message) => message.role === 'assistant')
  const shrunk = planFor(entries, lists).groups.filter((group) => !group.isNamed)
  const hidden = hasBegun ? messages.flatMap(textsOf).flatMap(countsIn).join(', ') : countsOf(shrunk, Infinity)
  return [
    `The budget for names and standing descriptions is ${lists.listingBytes} bytes ("listing_bytes" in defer-tools.json).`,
    hidden ? `It hides names. Claude sees only a count for: ${hidden}. Raise it, and run /clear.` : 'It hides no name.',
    ...(hasBegun ? [] : ['That is a forecast without the agents, which Claude Code lists with the first prompt.']),
  ]
}

function textsOf({ content }: Message): string[] {
  return Array.isArray(content) ? content.map((block) => block.text ?? '') : [String(content)]
}

// Each prompt, with the names that were attached to it. They are read from the messages, so that they outlast a resume.
function attachmentLines(messages: readonly Message[]): string[] {
  const turns: { prompt: string; names: string[] }[] = []
  let turn: (typeof turns)[number] | undefined
  for (const message of messages) {
    if (message.role === 'assistant') {
      turn = undefined
      continue
    }
    for (const text of textsOf(message)) {
      const attached = text.split(MATCHES_OPENING)[1]?.split('\n\n')[0]
      const isTyped = message.role === 'user' && text && !text.startsWith('<')
      if (!attached && !isTyped) continue
      if (!turn) turns.push((turn = { prompt: '', names: [] }))
      if (isTyped) turn.prompt ||= text.replace(/\s+/g, ' ')
      turn.names.push(...[...(attached ?? '').matchAll(/^- (.+?)(?:: |$)/gm)].map((found) => found[1] ?? ''))
    }
  }
  const shortened = (prompt: string) => (prompt.length > PROMPT_CHARACTERS ? `${prompt.slice(0, PROMPT_CHARACTERS)}...` : prompt)
  return turns.map(({ prompt, names }) => `  "${shortened(prompt)}": ${names.join(', ') || 'nothing'}`)
}
