// The files in which a person and a project keep lists of their own.

import type { EngineInterface } from 'claude-code'
import type { Layer } from './lists'

const FORMAT = 1
const WINDOWS_PATH = /^([A-Za-z]:|[\\/]{2})/

// Throws an error that says what is wrong.
export function parseLayer(text: string): Layer {
  const file = JSON.parse(text.trim() || '{}')
  if (typeof file !== 'object' || file === null || Array.isArray(file)) throw new Error('it is not an object')
  if ((file.format ?? FORMAT) !== FORMAT) throw new Error(`this copy reads only format ${FORMAT}`)
  for (const key of ['deferred', 'kept', 'removed']) {
    const list = file[key] ?? []
    if (!Array.isArray(list) || list.some((entry) => typeof entry !== 'string')) {
      throw new Error(`"${key}" is not a list of strings`)
    }
  }
  const bytes = file.listing_bytes ?? undefined
  if (bytes !== undefined && !(Number.isInteger(bytes) && bytes >= 0)) throw new Error('"listing_bytes" is not a whole number of 0 or more')
  return { deferred: file.deferred, kept: file.kept, removed: file.removed, listing_bytes: bytes }
}

// As Claude Code finds it. Git Bash sets HOME on Windows, and WSL may pass USERPROFILE on to Linux.
export function homeFolder(root: string, variables: { home?: string; profile?: string }): string | undefined {
  const { home, profile } = variables
  return WINDOWS_PATH.test(root) ? profile || home : home || profile
}

// Widest first. A broken file is named, and the rest still apply.
export async function readLayers($: EngineInterface): Promise<Layer[]> {
  const [configured, profile, home, root] = await Promise.all([
    $.env.get('CLAUDE_CONFIG_DIR'),
    $.env.get('USERPROFILE'),
    $.env.get('HOME'),
    $.session.root(),
  ])
  const config = configured || `${homeFolder(root, { home, profile })}/.claude`
  const [user, project] = [`${config}/defer-tools.json`, `${root}/.claude/defer-tools.json`]
  // In the home folder, the project's file is the user's.
  const shared = (await realPath($, user)) === (await realPath($, project)) ? [user] : [user, project]
  return Promise.all([...shared, `${root}/.claude/defer-tools.local.json`].map((path) => readLayer($, path)))
}

async function realPath($: EngineInterface, path: string): Promise<string> {
  try {
    return (await $.fs.stat(path, { resolve: true })).realPath ?? path
  } catch {
    return path
  }
}

async function readLayer($: EngineInterface, path: string): Promise<Layer> {
  try {
    return (await $.fs.exists(path)) ? { ...parseLayer(await $.fs.read(path)), source: path } : {}
  } catch (thrown) {
    const error = thrown instanceof Error ? thrown.message : String(thrown)
    $.ui.log(`${path} is ignored: ${error}`)
    return { source: path, error }
  }
}
