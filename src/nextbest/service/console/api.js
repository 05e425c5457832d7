// Calls to the service. The key is kept for this tab alone.

const SLOT = "nextbest-key";

export const signedIn = () => sessionStorage.getItem(SLOT) !== null;
export const signIn = (key) => sessionStorage.setItem(SLOT, key);
export const signOut = () => sessionStorage.removeItem(SLOT);

export async function call(method, path, body) {
  const isFile = body instanceof Blob;
  const reply = await fetch(`/v1/projects${path}`, {
    method,
    body: isFile ? body : JSON.stringify(body),
    headers: {
      authorization: `Bearer ${sessionStorage.getItem(SLOT)}`,
      "content-type": isFile ? "application/octet-stream" : "application/json",
    },
  }).catch(() => { throw new Error("The server cannot be reached."); });
  const isJson = reply.headers.get("content-type")?.includes("json");
  if (reply.ok) return reply.status === 204 ? null : isJson ? reply.json() : reply.blob();
  if (reply.status === 401) signOut();
  throw new Error(isJson ? (await reply.json()).error.message : `The server answered ${reply.status}.`);
}

export const formatOf = (file) => file.name.split(".").pop().toLowerCase().replace("yml", "yaml");

export async function download(path, name) {
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(await call("GET", path)), download: name }).click();
  URL.revokeObjectURL(link.href);
}
