import { expect, test } from 'claude-code/testing'
import type { Entry } from '../hooks/listing'
import { bestMatches } from '../hooks/ranking'
import { search } from '../hooks/search'
import { finderOf, termsIn } from '../hooks/words'

const SKILLS = Object.entries({
  'docs:pdf': 'Reads and fills in forms.',
  'db:schema-changes': 'Plans database migrations without downtime.',
  'qa:run-tests': 'Runs the tests again.',
}).map(([name, description]): Entry => ({ kind: 'Skill', name, description }))

const attached = (task: string) => bestMatches(SKILLS, task, () => true).map((entry) => entry.name)

test('forms of a word are one term', () => {
  expect(new Set(termsIn('migrates migrating migration migrated')).size).toBe(1)
})

test('the finder misses no form of a wanted term, in any script', () => {
  const text = 'Queries, requeried QUERY: ties flies running runner snake_case миграции größe 中文pdf 数据库 x 42 migration'
  const all = termsIn(text)
  for (const wanted of [all, [], ...all.map((term) => [term])]) {
    expect(finderOf(new Set(wanted))(text)).toEqual(all.filter((term) => wanted.includes(term)))
  }
})

test('a task gets the skills that it names or describes, and an everyday prompt none', () => {
  expect(attached('merge these PDFs')).toEqual(['docs:pdf'])
  expect(attached('migrate the database')).toEqual(['db:schema-changes'])
  for (const prompt of ['thanks', 'run the tests again', '']) expect(attached(prompt)).toEqual([])
})

test('one shared word makes a match for a detailed task, and none for a brief prompt', () => {
  expect(attached('sorry about the downtime')).toEqual([])
  expect(attached('shard the customer ledger across three regions overnight, with zero downtime')).toEqual(['db:schema-changes'])
})

test('a search finds by any word, and a name comes first', () => {
  expect(search(SKILLS, 'tests')[0]?.name).toBe('qa:run-tests')
  expect(search(SKILLS, 'db:*')[0]?.name).toBe('db:schema-changes')
  expect(search(SKILLS, 'zebra')).toEqual([])
})
