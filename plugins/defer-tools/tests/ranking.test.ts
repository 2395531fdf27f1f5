import { expect, test } from 'claude-code/testing'
import type { Entry } from '../hooks/entries'
import { bestMatches } from '../hooks/ranking'
import { resultsPage, search } from '../hooks/search'
import { finderOf, termsIn } from '../hooks/words'

const SKILLS = Object.entries({
  'docs:pdf': 'Reads and fills in forms.',
  'db:schema-changes': 'Plans database migrations without downtime.',
  'ops:releases': 'Builds Helm charts, and 数据库 images.',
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
  for (const prompt of ['thanks', 'the tests fail again', '']) expect(attached(prompt)).toEqual([])
})

test('a prompt that has all the words of a longer name gets it, however everyday they are', () => {
  const entries = ['commit', 'commit-push-pr', 'review-pr', 'code-simplifier'].map((name): Entry => ({ kind: 'Skill', name, description: name }))
  const found = (task: string) => bestMatches(entries, task, () => true).map((entry) => entry.name)
  expect(found('commit, push and open a PR')).toEqual(['commit-push-pr'])
  expect(found('review this PR')).toEqual(['review-pr'])
  expect(found('simplify this code')).toEqual(['code-simplifier'])
  expect(found('commit and push')).toEqual([])
})

test('a short prompt in any language gets the skill whose rare word it has', () => {
  for (const prompt of ['help me with Helm', 'ayúdame con Helm', 'Helmについて教えて', 'помоги с helm', '请备份数据库']) {
    expect(attached(prompt)).toEqual(['ops:releases'])
  }
})

test('a task gets three skills at most, a long one five, and either one agent', () => {
  const many = Array.from({ length: 40 }, (_, n): Entry => ({ kind: n % 2 ? 'Skill' : 'Agent', name: `p:e${n}`, description: `Shards ledgers ${n}.` }))
  const kinds = (task: string) => bestMatches(many, task, () => true).map((entry) => entry.kind[0]).sort().join('')
  expect(kinds('shard the ledger')).toBe('ASSS')
  expect(kinds(`shard the ledger ${Array.from({ length: 60 }, (_, n) => `trace${n}x`).join(' ')}`)).toBe('ASSSSS')
})

test('browsing gives all of one plugin, page by page, and says when there is more', () => {
  const pack = Array.from({ length: 30 }, (_, n): Entry => ({ kind: 'Skill', name: `pack:job${n}`, description: '' }))
  const entries = [...pack, { kind: 'Skill', name: 'other:pack', description: '' } as const]
  const pages = [1, 2].map((page) => resultsPage(entries, 'pack:*', page))
  expect(pages.join('\n').match(/(?<=^- ).*/gm)).toEqual(pack.map((entry) => entry.name))
  expect(pages.map((page) => page.includes('"page": 2'))).toEqual([true, false])
  expect(resultsPage(entries, 'pack:*', 3)).toContain('no page 3')
})

test('a search finds by any word, and a name comes first', () => {
  expect(search(SKILLS, 'tests')[0]?.name).toBe('qa:run-tests')
  expect(search(SKILLS, 'db:*')[0]?.name).toBe('db:schema-changes')
  expect(search(SKILLS, 'zebra')).toEqual([])
})
