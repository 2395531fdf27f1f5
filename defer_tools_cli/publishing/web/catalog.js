for (const button of document.querySelectorAll('[data-copy]')) {
  button.hidden = false
  button.addEventListener('click', () => {
    // navigator.clipboard does not exist on plain http, which many teams use.
    getSelection().selectAllChildren(document.getElementById(button.dataset.copy))
    if (!document.execCommand('copy')) return
    button.textContent = 'Copied'
    setTimeout(() => (button.textContent = 'Copy'), 1500)
  })
}

const filters = document.querySelector('.filters')
if (filters) {
  const valueOf = (id) => document.getElementById(id)?.value ?? ''
  const cards = [...document.querySelectorAll('.cards li')].map((element) => ({
    element,
    text: `${element.textContent} ${element.dataset.words}`.toLowerCase(),
  }))

  const showMatches = () => {
    const words = valueOf('query').toLowerCase().split(/\s+/)
    const [kind, category] = [valueOf('kind'), valueOf('category')]
    let shown = 0
    for (const { element, text } of cards) {
      const matches =
        words.every((word) => text.includes(word)) &&
        (!kind || element.dataset.kinds.split(' ').includes(kind)) &&
        (!category || element.dataset.category === category)
      element.hidden = !matches
      shown += matches
    }
    const part = shown === cards.length ? '' : `${shown} of `
    document.getElementById('count').textContent = `${part}${cards.length} plugin${cards.length === 1 ? '' : 's'}`
  }

  filters.hidden = false
  filters.addEventListener('input', showMatches)
  // Going back restores the fields, with no input event.
  addEventListener('pageshow', showMatches)
  addEventListener('keydown', (event) => {
    const query = document.getElementById('query')
    if (event.key !== '/' || event.target === query) return
    event.preventDefault()
    query.focus()
  })
}
