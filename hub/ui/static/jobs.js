// Follows a job of tab_jobs.py. `held` says what the browser has, and `take` is given the rest, until the job is at rest.

class Follower {
  static #POLL_MS = 250;
  static #RECONNECT_MS = 2000;
  #turn = 0;
  stopping = false;

  constructor(held, take, onGone) {
    Object.assign(this, { held, take, onGone });
  }

  async follow(job) {
    const turn = ++this.#turn;
    this.stopping = false;
    while (turn === this.#turn) {
      const [{ value: news }] = await Promise.allSettled([server.follow({ job, stop: this.stopping, ...this.held() })]);
      if (turn !== this.#turn) return;
      if (news?.gone) return this.onGone();
      if (news) this.take(news);
      if (news && !news.running) return;
      await new Promise((resolve) => setTimeout(resolve, news ? Follower.#POLL_MS : Follower.#RECONNECT_MS));
    }
  }
}

// Have a link that is being clicked download this text.
function offer(link, name, text) {
  URL.revokeObjectURL(link.href);
  Object.assign(link, { download: name, href: URL.createObjectURL(new Blob([text])) });
}
