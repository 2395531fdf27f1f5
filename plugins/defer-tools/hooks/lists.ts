// The two lists: how those of several scopes combine, and what they say about a name.

export type Place = 'deferred' | 'kept'
// `removed` takes back an entry of a wider scope.
export type Layer = { deferred?: readonly string[]; kept?: readonly string[]; removed?: readonly string[] }
// `patterns` are the entries with a `*`, longest first, by what a name must start with.
export type Lists = { entries: ReadonlyMap<string, Place>; patterns: readonly { start: string; place: Place }[] }

// `layers` go from the widest scope to the narrowest, which has the last word on an entry.
export function combine(layers: readonly Layer[]): Lists {
  const entries = new Map<string, Place>()
  for (const layer of layers) {
    for (const entry of layer.removed ?? []) entries.delete(entry)
    for (const entry of layer.kept ?? []) entries.set(entry, 'kept')
    for (const entry of layer.deferred ?? []) entries.set(entry, 'deferred')
  }
  const patterns = [...entries].flatMap(([entry, place]) => {
    const start = /^(mcp__.*|(?:Skill|Agent)\(.*)\*\)?$/.exec(entry)?.[1]
    return start ? [{ start, place }] : []
  })
  return { entries, patterns: patterns.sort((a, b) => b.start.length - a.start.length) }
}

// `name` is a tool's, or `Skill(name)` or `Agent(name)`. An exact entry wins, then the longest pattern.
export function placeOf({ entries, patterns }: Lists, name: string, alias = name): Place | undefined {
  const exact = entries.get(name) ?? entries.get(alias)
  return exact ?? patterns.find(({ start }) => name.startsWith(start) || alias.startsWith(start))?.place
}

export function defersSkillsOrAgents({ entries }: Lists): boolean {
  return [...entries].some(([entry, place]) => place === 'deferred' && /^(Skill|Agent)\(/.test(entry))
}

export function defersEverySkill({ entries }: Lists): boolean {
  return entries.has('Skill(*)') && [...entries].every(([entry, place]) => place === 'deferred' || !entry.startsWith('Skill('))
}
