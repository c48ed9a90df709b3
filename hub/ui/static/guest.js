// Inside another app no server of ours names the browser, so it names itself. Its chats and limits then outlast a reload.
if (!/(^|; )lenshub-browser=/.test(document.cookie)) {
  const name = crypto.getRandomValues(new BigUint64Array(2)).join("-");
  document.cookie = `lenshub-browser=${name}; Path=/; SameSite=Lax`;
  // In another site's frame, only this kind is kept.
  if (!document.cookie.includes(name)) document.cookie = `lenshub-browser=${name}; Path=/; SameSite=None; Secure; Partitioned`;
}
