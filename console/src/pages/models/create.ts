import { navigate } from "wouter/use-browser-location";
import { ApiError, http, type Schemas } from "@/api/client";
import { href } from "@/components/address";
import type { Model } from "./document";

/** Stores a draft under a name that must be new, and opens it. */
export async function createModel(given: string, edit: Schemas["ModelEdit"]) {
  const name = given.trim();
  if (name.includes("/") || /^\.{0,2}$/.test(name)) {
    throw new ApiError("A model needs a name, with no / in it and not of dots alone.", "invalid");
  }
  const document = edit.document && { ...edit.document, name };
  // Loaded late, to keep the YAML library out of the list's script.
  const { toYaml } = await import("./yaml");
  const text = document && edit.text && toYaml({ document: document as Model, text: edit.text });
  await http.PUT("/models/{name}", {
    params: { path: { name } },
    body: { ...edit, document, text, version: 0 },
  });
  navigate(href.model(name));
}
