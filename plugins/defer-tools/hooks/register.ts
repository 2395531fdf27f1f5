import type { EngineInterface, Register } from 'claude-code'

// Tools to move behind ToolSearch. Edit by hand, or with `dtm add-tool` and `dtm remove-tool`.
export const DEFERRED_TOOLS: readonly string[] = [
  'Workflow',
  'ScheduleWakeup',
  'ListAgents',
  'CronCreate',
  'CronDelete',
  'CronList',
]

// Tools to keep loaded although Claude Code would defer them (`dtm keep-tool`).
export const KEPT_TOOLS: readonly string[] = []

// The engine names its deferred tools before it first asks `tool.describe`, so a moved tool
// would be missing from the first request. A usage summary makes it ask early, with no API call.
async function placeToolsEarly($: EngineInterface): Promise<void> {
  try {
    await $.session.usage({ breakdown: 'summary' })
  } catch {
    // The tools are still deferred, and are named one request later.
  }
}

export const register: Register = (on) => {
  on('tool.describe', async (_$, e, next) => {
    const described = await next(e)
    // Without ToolSearch, nothing that is deferred could be loaded again.
    if (e.tool === 'ToolSearch') return described
    if (DEFERRED_TOOLS.includes(e.tool)) return { ...described, isDeferred: true }
    if (KEPT_TOOLS.includes(e.tool)) return { ...described, isDeferred: false }
    return described
  })

  on('session.start', async ($, e, next) => {
    const started = await next(e)
    await placeToolsEarly($)
    return started
  })

  on('command.run', { command: 'clear' }, async ($, e, next) => {
    const cleared = await next(e)
    await placeToolsEarly($)
    return cleared
  })
}
