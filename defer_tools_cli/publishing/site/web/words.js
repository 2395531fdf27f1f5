// The words of a search, as marketplace/search_words.py has them for `dtm list`.

const FILLER = ['a', 'an', 'and', 'for', 'in', 'of', 'the', 'to', 'with']
// Names such as .NET, C# and C++ are words too, and are the same as dotnet, csharp and cpp.
const WORD = /(?:(?<![\p{L}\p{N}])|(?<=asp|vb))\.n(?:et?)?(?![\p{L}\p{N}])|[cf]#|c\+\+?|[\p{L}\p{N}]+/gu
const SPELT_OUT = { '.': 'dot', '#': 'sharp', '+': 'p' }
const ENDINGS = ['ings', 'ed', 'es', 's']

// Each word of `text` as [offset, word in lower case].
function wordsIn(text) {
  return Array.from(text.toLowerCase().matchAll(WORD), (found) => [found.index, found[0].replace(/[.#+]/g, (mark) => SPELT_OUT[mark])])
}

// 1 if `typed` is a form of `word`, 0.5 if it is the start of one, else 0.
function closeness(typed, word) {
  // Chinese and Japanese have no spaces between words.
  if (typed >= '\u3040') return typed === word ? 1 : 0.5 * word.includes(typed)
  if (typed[0] !== word[0]) return 0
  const stem = stemOf(word)
  const forms = stem.length > 2 ? [word, ...ENDINGS.map((ending) => stem + ending), stem.replace(/y$/, 'ies')] : [word]
  if (!forms.some((form) => form.startsWith(typed))) return 0
  return stemOf(typed) === stem ? 1 : 0.5
}

// `typed`, or the nearest known word if it matches none. `vocabulary` maps each word to the plugins that have it.
function correctionOf(typed, vocabulary) {
  const alike = [...vocabulary.keys()].filter((word) => word[0] === typed[0])
  if (!/^[a-z]{4,40}$/.test(typed) || alike.some((word) => closeness(typed, word))) return typed
  const candidates = alike.map((word) => {
    const distances = distancesOf(typed, word.slice(0, typed.length + 10))
    // A longer word may be half typed.
    return { word, nearest: typed.length > 5 ? Math.min(...distances) : distances.at(-1), whole: distances.at(-1) }
  })
  const holders = ({ word }) => vocabulary.get(word).size
  const [best] = candidates
    .filter(({ nearest }) => nearest <= (typed.length < 8 ? 1 : 2))
    .sort((a, b) => a.nearest - b.nearest || a.whole - b.whole || holders(b) - holders(a) || (a.word < b.word ? -1 : 1))
  return best?.word ?? typed
}

// How many typing mistakes lie between `typed` and each start of `word`. Two swapped letters are one.
function distancesOf(typed, word) {
  const rows = [Array.from({ length: word.length + 1 }, (_, column) => column)]
  for (let row = 1; row <= typed.length; row++) {
    rows.push([row])
    for (let column = 1; column <= word.length; column++) {
      const [letter, other] = [typed[row - 1], word[column - 1]]
      const costs = [rows[row - 1][column] + 1, rows[row][column - 1] + 1, rows[row - 1][column - 1] + (letter !== other)]
      if (row > 1 && column > 1 && letter === word[column - 2] && typed[row - 2] === other) costs.push(rows[row - 2][column - 2] + 1)
      rows[row].push(Math.min(...costs))
    }
  }
  return rows.at(-1)
}

function stemOf(word) {
  const regular = word.replace(/^(.{2,})ies$/u, '$1y')
  return (word.length > 3 ? regular.replace(/(.[^su])s$/u, '$1') : regular).replace(/(...)(?:ing|ed|e)$/u, '$1')
}
