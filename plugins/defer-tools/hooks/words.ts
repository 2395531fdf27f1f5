// From text to the terms that ranking compares.

const FILLER = new Set(
  `a about above after again all also always am an and any anything are as at be because been before being below
  between both but by can could did do does doing don done down each either else etc even every few for from further
  had has have having he her here his how i if in into is isn it its itself just ll me might more most much must my
  need needs no nor not now of off on once one only onto or other our out over own per please re same shall she should
  so some something such than that the their them then there these they this those through to too under until up upon
  us use used uses using ve very via want wants was we were what whatever when whenever where whether which while who
  why will with within without would yes yet you your`.split(/\s+/),
)

// Common in any day's work with code. They count in a match, but never make one by themselves.
const EVERYDAY_WORDS = `actually add ahead already another answer app apply approach argument back bad better bit branch break broken
  bug build call case change check ci class clean clear code come command comment commit compile config constant continue
  cool correct crash current data default delete dependency describe detail diff different directory doc docstring drop
  duplicate edit empty end error everything example exactly explain extract fail failure faster feature field file find
  fine finish first fix flag folder follow forget format function get git give go good got great handle happen hello help
  helper hey hi idea implement import indentation install instead issue keep know last latest later leave less let like
  line lint linter list little log long look loop lot main make match maybe mean merge message method mind minute miss module
  move name never new next nice nothing null number ok okay old open option order output package parameter part pass
  path perfect place plan point pr previous print problem proceed project pull push put question quick read readme ready really
  refactor remove rename replace repo request rest restart result retry return revert review right run say script second
  see seem server set short show simple simpler simplify skip slow small sorry sound split start stash status step still
  stop string stuff summarize summary sure switch take task tell test thank thing think time today todo top try turn two
  type typo understand undo unit unused update user value variable version wait warning way well work write wrong yeah`
let everydayTerms: Set<string> | undefined

// Words are of Latin, Greek and Cyrillic letters, or pairs of Chinese, Japanese or Korean characters.
const LETTER = '[a-z0-9\\u00df-\\u052f]'
const PAIR = '[\\u3040-\\ud7af]{1,2}'
const WORD = new RegExp(`${LETTER}+|${PAIR}`, 'g')

export function termsIn(text: string): string[] {
  return (text.toLowerCase().match(WORD) ?? []).map(termOf).filter(Boolean)
}

// Gives `termsIn` a text, but only the `wanted` ones. A prompt waits while hundreds of descriptions are read,
// so one expression picks the words that begin as a wanted term does, and each of those is stemmed once.
export function finderOf(wanted: ReadonlySet<string>): (text: string) => string[] {
  // Stemming only shortens a word, but for the y of "queries".
  const beginnings = [...wanted].map((term) => term.replace(/y$/, ''))
  const candidate = new RegExp(`${PAIR}|(?<!${LETTER})(?:${beginnings.join('|')})${LETTER}*`, 'g')
  const terms = new Map<string, string>()
  const remembered = (word: string) => {
    if (!terms.has(word)) terms.set(word, termOf(word))
    return terms.get(word) ?? ''
  }
  return (text) => (text.toLowerCase().match(candidate) ?? []).map(remembered).filter((term) => wanted.has(term))
}

export function isEveryday(term: string): boolean {
  everydayTerms ??= new Set(termsIn(EVERYDAY_WORDS))
  return everydayTerms.has(term)
}

// Empty for a word that says nothing.
function termOf(word: string): string {
  return word.length < 2 || FILLER.has(word) || /^\d+$/.test(word) ? '' : stem(word)
}

// Enough to make "migrates", "migrating" and "migration" one term.
function stem(word: string): string {
  if (word.length < 4) return word
  return word
    .replace(/ie[sd]$/, 'y')
    .replace(/([^su])s$/, '$1')
    .replace(/^(.{3,}?)(?:ing|ed)$|^(.{3,}t)ion$/, '$1$2')
    .replace(/([^aeiouls])\1$/, '$1')
    .replace(/^(.{3,})e$/, '$1')
}
