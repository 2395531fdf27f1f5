// The files in which a person and a project keep lists of their own.

import type { EngineInterface } from 'claude-code'
import type { Layer } from './lists'

const FORMAT = 1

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
  return file
}

// Widest first. A broken file is named, and the rest still apply.
export async function readLayers($: EngineInterface): Promise<Layer[]> {
  const home = (await $.env.get('HOME')) ?? (await $.env.get('USERPROFILE'))
  const config = (await $.env.get('CLAUDE_CONFIG_DIR')) || `${home}/.claude`
  const project = `${await $.session.root()}/.claude`
  const layers: Layer[] = []
  for (const path of [`${config}/defer-tools.json`, `${project}/defer-tools.json`, `${project}/defer-tools.local.json`]) {
    try {
      if (await $.fs.exists(path)) layers.push(parseLayer(await $.fs.read(path)))
    } catch (error) {
      $.ui.log(`${path} is ignored: ${error instanceof Error ? error.message : error}`)
    }
  }
  return layers
}
