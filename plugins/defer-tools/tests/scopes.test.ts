import { expect, test } from 'claude-code/testing'
import { homeFolder } from '../hooks/scopes'

const BOTH = { home: '/home/me', profile: 'C:\\Users\\me' }

test('the home folder is USERPROFILE on Windows', () => {
  for (const root of ['C:\\shop', 'd:/shop', '\\\\server\\share\\shop']) {
    expect(homeFolder(root, BOTH)).toBe(BOTH.profile)
  }
})

test('the home folder is HOME elsewhere, WSL included', () => {
  expect(homeFolder('/mnt/c/shop', BOTH)).toBe(BOTH.home)
})
