import { expect, test } from 'claude-code/testing'
import { parseAgents, parseSkills } from '../hooks/listing'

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
