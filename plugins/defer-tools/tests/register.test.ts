import type { On } from 'claude-code'
import { type Engine, expect, test } from 'claude-code/testing'
import { DEFERRED_TOOLS, KEPT_TOOLS } from '../hooks/register'

const SESSION = { cwd: '/project', surface: null, isInteractive: false }

function answerAsTheEngine(on: On, isDeferred?: true): void {
  on('tool.describe', (_$, e) => ({ description: e.description, isDeferred }))
  on('session.start', (_$, e) => ({ cwd: e.cwd }))
}

function describeTool($: Engine, tool: string) {
  const provider = { plugin: 'engine', tier: 'core' } as const
  return $.tool.describe({ tool, description: `About ${tool}.`, provider })
}

test('listed tools are deferred, with their own description', async ($, on) => {
  answerAsTheEngine(on)
  for (const tool of DEFERRED_TOOLS) {
    expect(await describeTool($, tool)).toEqual({ description: `About ${tool}.`, isDeferred: true })
  }
})

test('kept tools stay loaded, and other deferred tools stay deferred', async ($, on) => {
  answerAsTheEngine(on, true)
  for (const tool of KEPT_TOOLS) expect((await describeTool($, tool)).isDeferred).toBe(false)
  expect((await describeTool($, 'mcp__unlisted__tool')).isDeferred).toBe(true)
})

test('ToolSearch and unlisted tools stay loaded', async ($, on) => {
  answerAsTheEngine(on)
  expect((await describeTool($, 'ToolSearch')).isDeferred).toBeUndefined()
  expect((await describeTool($, 'Unlisted')).isDeferred).toBeUndefined()
})

test('deferral survives a failed early announcement', async ($, on) => {
  let asked = 0
  answerAsTheEngine(on)
  on('tool.list', () => ({ value: DEFERRED_TOOLS.map((name) => ({ name, description: name, mcp: false })) }))
  on('session.usage', () => {
    asked += 1
    return { deny: 'not available' }
  })
  expect(await $.session.start(SESSION)).toEqual({ cwd: '/project' })
  expect(asked).toBe(Math.min(1, DEFERRED_TOOLS.length))
  for (const tool of DEFERRED_TOOLS) expect((await describeTool($, tool)).isDeferred).toBe(true)
})
