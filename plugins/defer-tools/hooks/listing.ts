// Parsing the engine's listings of skills and agents.

import type { Entry } from './entries'

// A listing is a run of pieces: an entry's lines, or the text around the entries.
export type Piece = { text: string; entry?: Entry }

const SKILL_LINE = /^- (.+?)(?: \(([^()]+)\))?(?:: (.*))?$/s
const AGENT_LINES = /^- (.+?): ([^]*?\(Tools: .*\))$/gm

// A description may have lines that look like entries. `commands` has each skill's own, to tell them apart.
export function parseSkills(text: string, commands: ReadonlyMap<string, string>): Piece[] {
  const pieces: Piece[] = []
  for (const line of text.split('\n')) {
    const [, name, alias, description = ''] = SKILL_LINE.exec(line) ?? []
    const last = pieces.at(-1)
    const isQuoted = last?.entry && commands.get(last.entry.alias ?? last.entry.name)?.includes(`\n${line}`)
    if (name && !isQuoted && (commands.has(alias ?? name) || !name.includes(' '))) {
      pieces.push({ text: line, entry: { kind: 'Skill', name, alias, description } })
    } else if (last) {
      last.text += `\n${line}`
      if (last.entry) last.entry.description += `\n${line}`
    } else {
      pieces.push({ text: line })
    }
  }
  return pieces
}

export function parseAgents(text: string): Piece[] {
  const pieces: Piece[] = []
  let done = 0
  for (const { 0: lines, 1: name = '', 2: description = '', index } of text.matchAll(AGENT_LINES)) {
    if (index > done) pieces.push({ text: text.slice(done, index - 1) })
    pieces.push({ text: lines, entry: { kind: 'Agent', name, description } })
    done = index + lines.length + 1
  }
  return done > text.length ? pieces : [...pieces, { text: text.slice(done) }]
}
