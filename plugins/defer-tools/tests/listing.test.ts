import { expect, test } from 'claude-code/testing'
import { type Entry, hasNote, noteOn, parseAgents, parseSkills } from '../hooks/listing'

test('a line of a description is no skill', () => {
  const text = 'Skills:\n\n- a:b (a:c): One\n- note: two\n- bare'
  const pieces = parseSkills(text, new Map([['a:c', 'One\n- note: two']]))
  expect(pieces.map((piece) => piece.entry?.name)).toEqual([undefined, 'a:b', 'bare'])
  expect(pieces.map((piece) => piece.text).join('\n')).toBe(text)
})

test('the text around the agents is kept', () => {
  const text = 'Agents:\n- a: One\n- b: two (Tools: *)\n- c: Three (Tools: Read)\n\nGone:\n- d'
  const pieces = parseAgents(text)
  expect(pieces.map((piece) => piece.entry?.name)).toEqual([undefined, 'a', 'c', undefined])
  expect(pieces.map((piece) => piece.text).join('\n')).toBe(text)
})

test('the note has names while they are few, and stays short when they are many', () => {
  const skills = (count: number) => Array.from({ length: count }, (_, n): Entry => ({ kind: 'Skill', name: `p${n % 900}:s${n}`, description: '' }))
  expect(noteOn(skills(2))).toContain('p0:s0, p1:s1')
  expect(noteOn(skills(2000))).toContain('p0 (3)')
  expect(noteOn(skills(2000)).length).toBeLessThan(1400)
  expect(hasNote(`Skills:\n${noteOn(skills(2))}`)).toBe(true)
})
