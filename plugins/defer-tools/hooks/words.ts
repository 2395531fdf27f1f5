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

// Common in any day's work with code. They count in a match, but make one by themselves only as a whole name.
const EVERYDAY_WORDS = `
  able accept actually add afternoon ahead allow already another answer app apply approach argument array ask available
  back bad basic begin better big bit blank block blue body boolean bottom branch break broken bug build button cache
  call care case cause change check choose ci class clean clear client clone close code column come command comment
  commit compare compile complete condition config confirm conflict constant contain continue cool copy correct count
  crash create current data date day debug decide default delete dependency describe description detail diff different
  directly directory doc docstring drop duplicate easy edit empty end enough entry error evening everything exactly
  example exception exist expect explain expression extra extract fail failure false far fast faster feature few field
  file find fine finish first fit fix flag folder follow forget format forward free full function get git give go good
  got great green group guess half handle happen hard header hello help helper hey hi high hit hold home idea implement
  import important include indentation index input inside install instance instead issue item job keep key kind know
  large last late later latest leave left length less let level like limit line lint linter list little local log logic
  long look loop lot lower machine main make mark match maybe mean mention merge message method middle mind minute miss
  mistake mode module morning move name near never new next nice night normal note nothing null number object odd often
  ok okay old open option order original output outside package page parameter parse parser part pass path people
  perfect pick place plan point possible pr prefer pretty previous print problem proceed process program project proper
  property pull push put question quick read readme ready real really reason rebase red refactor remember remove rename
  repeat replace repo request reset resolve response rest restart result retry return revert review right row rule run
  save say screen script second section see seem send sense separate server set setting share short show side simple
  simpler simplify single size skip slow small sorry sort sound space special split start stash state status stay step
  still stop strange string stuff submit suggest summarize summary suppose sure switch system table take task tell test
  text thank thing think though throw time today todo tomorrow top total true try turn twice two type typo understand
  undo unit unused update useful user valid value variable version wait warning way week weird well whole wide window
  word work write wrong yeah yesterday`
let everydayTerms: Set<string> | undefined

const LETTER = '[\\p{L}\\p{M}\\p{N}]'
const WORD = new RegExp(`${LETTER}+`, 'gu')
// Thai, Chinese, Japanese and Korean, in which spaces do not set a word apart.
const UNSPACED = /[\u0e00-\u0e7f\u3040-\ud7af]+/g

export function termsIn(text: string): string[] {
  return (spaced(text).match(WORD) ?? []).map(termOf).filter(Boolean)
}

// Returns a function that gives the `wanted` terms in a text. A prompt waits while hundreds of descriptions are read,
// so one expression picks the words that begin as a wanted term does, and each of those is stemmed once.
export function finderOf(wanted: ReadonlySet<string>): (text: string) => string[] {
  // Stemming only shortens a word, but for the y of "queries".
  const beginnings = [...wanted].map((term) => term.replace(/y$/, ''))
  const candidate = new RegExp(`(?<!${LETTER})(?:${beginnings.join('|')})${LETTER}*`, 'gu')
  const terms = new Map<string, string>()
  const remembered = (word: string) => {
    if (!terms.has(word)) terms.set(word, termOf(word))
    return terms.get(word) ?? ''
  }
  return (text) => (spaced(text).match(candidate) ?? []).map(remembered).filter((term) => wanted.has(term))
}

export function isEveryday(term: string): boolean {
  everydayTerms ??= new Set(termsIn(EVERYDAY_WORDS))
  return everydayTerms.has(term)
}

// `text` in lower case, with each pair of neighbouring characters as a word where a script has no spaces.
function spaced(text: string): string {
  return text.toLowerCase().replace(UNSPACED, (run) => ` ${[...run].map((_, start) => run.slice(start, start + 2)).join(' ')} `)
}

// A word's stem, or nothing if the word carries no meaning.
function termOf(word: string): string {
  return word.length < 2 || FILLER.has(word) || /^\d+$/.test(word) ? '' : stem(word)
}

// Enough to make "migrates", "migrating" and "migration" one term.
function stem(word: string): string {
  if (word.length < 4) return word
  return word
    .replace(/ie[sd]$|(?<=if)iers?$/, 'y')
    .replace(/([^su])s$/, '$1')
    .replace(/^(.{3,}?)(?:ing|ed)$|^(.{3,}t)ion$/, '$1$2')
    .replace(/([^aeiouls])\1$/, '$1')
    .replace(/^(.{3,})e$/, '$1')
}
