// The engine's listings of skills and agents as text, and the note that takes their place.

export type Kind = 'Skill' | 'Agent'
// `alias` is a skill's name in its frontmatter, where that differs from its folder's.
export type Entry = { kind: Kind; name: string; alias?: string; description: string }
// A listing is a run of pieces: an entry's lines, or the text around the entries.
export type Piece = { text: string; entry?: Entry }

const MOST_NOTE_CHARACTERS = 1200
const SKILL_LINE = /^- (.+?)(?: \(([^()]+)\))?(?:: (.*))?$/s
const AGENT_LINES = /^- (.+?): ([^]*?\(Tools: .*\))$/gm

// As the lists write it.
export function listName(kind: Kind, name: string): string {
  return `${kind}(${name})`
}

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

export function lineOf(entry: Entry, mostCharacters: number): string {
  const whole = [...entry.description.replace(/\s+/g, ' ').trim()]
  const description = whole.length > mostCharacters ? `${whole.slice(0, mostCharacters).join('')}...` : whole.join('')
  return description ? `- ${entry.name}: ${description}` : `- ${entry.name}`
}

// Names while they are few, and plugins with their counts when they are many.
export function noteOn(deferred: readonly Entry[]): string {
  const names = deferred.map((entry) => entry.name).join(', ')
  const advice =
    deferred[0]?.kind === 'Agent'
      ? 'agents. SkillSearch describes them'
      : 'skills. Before a task that one may cover, use SkillSearch; what it finds counts as listed'
  return `Not described here: ${deferred.length} ${advice}.\n${names.length > MOST_NOTE_CHARACTERS ? byPlugin(deferred) : names}`
}

export function hasNote(text: string): boolean {
  return /^Not described here: \d+ (skills|agents)\. /m.test(text)
}

function byPlugin(entries: readonly Entry[]): string {
  const counts = new Map<string, number>()
  for (const { name } of entries) {
    const plugin = name.slice(0, Math.max(0, name.indexOf(':')))
    if (plugin) counts.set(plugin, (counts.get(plugin) ?? 0) + 1)
  }
  let shown = ''
  let others = entries.length
  for (const [plugin, count] of [...counts].sort((a, b) => b[1] - a[1])) {
    if (shown.length + plugin.length > MOST_NOTE_CHARACTERS) break
    shown += `${plugin} (${count}), `
    others -= count
  }
  return shown ? `By plugin: ${shown}others (${others})` : 'They are built in, personal or of this project.'
}
