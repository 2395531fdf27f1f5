// The two lists: how those of several scopes combine, and what they say about a name.

export type Place = 'deferred' | 'kept'
// One scope's settings. `removed` takes back an entry of a wider scope. A file that could not be read has an `error`.
export type Layer = {
  source?: string
  error?: string
  deferred?: readonly string[]
  kept?: readonly string[]
  removed?: readonly string[]
  listing_bytes?: number
}
// An entry of a list, with the layer that has the last word on it.
export type Rule = { entry: string; place: Place; layer: Layer }
export type Lists = {
  layers: readonly Layer[]
  rules: ReadonlyMap<string, Rule>
  // The rules with a `*`, longest first, by what a name must start with.
  patterns: readonly { start: string; rule: Rule }[]
  // The room for the names and standing descriptions of deferred skills and agents.
  listingBytes: number
}

const DEFAULT_LISTING_BYTES = 24_000

// `layers` go from the widest scope to the narrowest, which has the last word.
export function combine(layers: readonly Layer[]): Lists {
  const rules = new Map<string, Rule>()
  let listingBytes = DEFAULT_LISTING_BYTES
  for (const layer of layers) {
    for (const entry of layer.removed ?? []) rules.delete(entry)
    for (const entry of layer.kept ?? []) rules.set(entry, { entry, place: 'kept', layer })
    for (const entry of layer.deferred ?? []) rules.set(entry, { entry, place: 'deferred', layer })
    listingBytes = layer.listing_bytes ?? listingBytes
  }
  const patterns = [...rules.values()].flatMap((rule) => {
    const start = /^(mcp__.*|(?:Skill|Agent|Hook)\(.*)\*\)?$/.exec(rule.entry)?.[1]
    return start ? [{ start, rule }] : []
  })
  return { layers, rules, patterns: patterns.sort((a, b) => b.start.length - a.start.length), listingBytes }
}

// The rule that decides about a tool, `Skill(name)`, `Agent(name)` or `Hook(event)`: an exact one, else the longest pattern.
export function ruleFor({ rules, patterns }: Lists, name: string, alias = name): Rule | undefined {
  const exact = rules.get(name) ?? rules.get(alias)
  return exact ?? patterns.find(({ start }) => name.startsWith(start) || alias.startsWith(start))?.rule
}

export function defersSkillsOrAgents({ rules }: Lists): boolean {
  return [...rules.values()].some(({ entry, place }) => place === 'deferred' && /^(Skill|Agent)\(/.test(entry))
}
