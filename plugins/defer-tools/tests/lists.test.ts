import { expect, test } from 'claude-code/testing'
import { combine, defersSkillsOrAgents, ruleFor } from '../hooks/lists'
import { parseLayer } from '../hooks/scopes'

test('an exact name beats a pattern, and a longer pattern a shorter one', () => {
  const lists = combine([{ deferred: ['Skill(*)', 'Skill(git:push)', 'mcp__db__*'], kept: ['Skill(git:*)'] }])
  const names = ['Skill(init)', 'Skill(git:commit)', 'Skill(git:push)', 'Agent(Plan)', 'mcp__db__x', 'mcp__db2__x', 'Skill']
  const places = ['deferred', 'kept', 'deferred', undefined, 'deferred', undefined, undefined]
  expect(names.map((name) => ruleFor(lists, name)?.place)).toEqual(places)
})

test('a narrower scope overrides or takes back an entry', () => {
  const lists = combine([{ deferred: ['Agent', 'Skill(*)'] }, { kept: ['Agent'], removed: ['Skill(*)'] }])
  expect([...lists.rules.values()].map(({ entry, place }) => [entry, place])).toEqual([['Agent', 'kept']])
  expect(defersSkillsOrAgents(lists)).toBe(false)
})

test('a file may have a BOM, but no other format or shape', () => {
  expect(parseLayer('\ufeff{"format": 1, "kept": ["A"]}').kept).toEqual(['A'])
  for (const text of ['[]', '{"format": 2}', '{"kept": [1]}', '{"listing_bytes": -1}', '{"listing_bytes": "9"}', '{']) expect(() => parseLayer(text)).toThrow()
})
