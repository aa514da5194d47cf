// A limit on how often something may happen.

class Rate {
  #second = 0
  #count = 0

  /** @param {number} mostPerSecond */
  constructor (mostPerSecond) {
    this.mostPerSecond = mostPerSecond
  }

  /** @returns {boolean} whether one more, which is counted, is within the limit */
  allows () {
    const second = Math.floor(performance.now() / 1000)
    this.#count = second === this.#second ? this.#count + 1 : 1
    this.#second = second
    return this.#count <= this.mostPerSecond
  }
}

module.exports = { Rate }
