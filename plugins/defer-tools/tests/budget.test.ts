import { expect, test } from 'claude-code/testing'
import { costOf, planFor } from '../hooks/budget'
import { type Entry, type Owner, bytesOf, lineOf } from '../hooks/entries'
import { type Layer, combine } from '../hooks/lists'
import { countsIn, hasNote, noteOn } from '../hooks/note'

const skill = (name: string, description = 'Works.', owner: Owner = 'plugin'): Entry => ({ kind: 'Skill', name, description, owner })
const pack = (prefix: string, count: number, owner?: Owner) => Array.from({ length: count }, (_, n) => skill(`${prefix}job-${n}`, '', owner))
const plan = (entries: Entry[], layer: Layer = {}) => planFor(entries, combine([{ deferred: ['Skill(*)', 'Agent(*)'] }, layer]))
const described = (entries: Entry[], layer?: Layer) => [...plan(entries, layer).described].map((entry) => entry.name)

test('standing descriptions go to the user, then built-in agents, then plugins that ask', () => {
  const long = 'x'.repeat(1500)
  const entries = [skill('a:asks', `Use proactively. ${long}`), { ...skill('Explore', long, 'built-in'), kind: 'Agent' as const }, skill('mine', long, 'personal')]
  expect(described(entries)).toEqual(['mine', 'Explore'])
  expect(described(entries, { deferred: ['Skill(mine)'] })).toEqual(['Explore', 'a:asks'])
})

test('a plugin asks by an order, and not by its negation', () => {
  const asking = ['Always run this before a commit.', 'Use PROACTIVELY.', 'MUST BE USED for reviews.', 'Use before any deploy.']
  const quiet = ['Do not use proactively.', 'Never automatically run this.', 'Finds always-on servers.']
  for (const text of [...asking, ...quiet]) expect(described([skill('a:b', text)]).length).toBe(Number(asking.includes(text)))
})

test('past the budget the largest groups shrink, and the personal one last', () => {
  const entries = [...pack('', 100, 'personal'), ...pack('big:', 90), ...pack('small:', 5)]
  const named = (bytes: number) => plan(entries, { listing_bytes: bytes }).groups.filter((group) => group.isNamed).map((group) => group.name)
  expect([2000, 1000, 800, 0].map(named)).toEqual([['personal', 'big', 'small'], ['personal', 'small'], ['personal'], []])
})

test('no budget is exceeded', () => {
  const entries = [...pack('big:', 90), ...Array.from({ length: 50 }, (_, n) => skill(`own-${n}`, '茶'.repeat(30), 'personal'))]
  for (let bytes = 0; bytes < 8000; bytes += 97) {
    const { standing, total } = costOf(plan(entries, { listing_bytes: bytes }))
    expect([standing <= 4000, total <= bytes]).toEqual([true, true])
  }
})

test('the note groups names, and with no budget stays short among any number of plugins', () => {
  expect(noteOn('Skill', plan([...pack('tea:', 2), ...pack('one:', 1)]).groups, 24_000)).toContain('\ntea:{job-0, job-1}\none:job-0')
  const flat = noteOn('Skill', plan(Array.from({ length: 900 }, (_, n) => pack(`p${n}:`, 2)).flat(), { listing_bytes: 0 }).groups, 0)
  expect([hasNote(flat), flat.length < 1600]).toEqual([true, true])
  expect(countsIn(flat)[0]).toMatch(/^p0 \(2\), .* more groups \(\d+\)$/)
})

test('a line is cut by its bytes', () => {
  for (const text of ['a', '茶', '😀', '"']) expect(bytesOf(lineOf(skill('a:b', text.repeat(500)), 300))).toBeLessThan(301)
})
