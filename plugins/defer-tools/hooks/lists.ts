// The two lists: how those of several scopes combine, and what they say about a name.

export type Place = 'deferred' | 'kept'
// `removed` takes back an entry of a wider scope.
export type Layer = { deferred?: readonly string[]; kept?: readonly string[]; removed?: readonly string[] }
export type Lists = ReadonlyMap<string, Place>

// `layers` go from the widest scope to the narrowest, which has the last word on an entry.
export function combine(layers: readonly Layer[]): Lists {
  const lists = new Map<string, Place>()
  for (const layer of layers) {
    for (const entry of layer.removed ?? []) lists.delete(entry)
    for (const entry of layer.kept ?? []) lists.set(entry, 'kept')
    for (const entry of layer.deferred ?? []) lists.set(entry, 'deferred')
  }
  return lists
}

// `names` are those of one tool, or `Skill(name)` and `Agent(name)`. An exact entry wins, then the longest pattern.
export function placeOf(lists: Lists, ...names: string[]): Place | undefined {
  const exact = names.map((name) => lists.get(name)).find(Boolean)
  if (exact) return exact
  let longest = ''
  let place: Place | undefined
  for (const [entry, its] of lists) {
    const start = /^(mcp__.*|(?:Skill|Agent)\(.*)\*\)?$/.exec(entry)?.[1]
    if (start && start.length > longest.length && names.some((name) => name.startsWith(start))) {
      longest = start
      place = its
    }
  }
  return place
}

export function defersSkillsOrAgents(lists: Lists): boolean {
  return [...lists].some(([entry, place]) => place === 'deferred' && /^(Skill|Agent)\(/.test(entry))
}
