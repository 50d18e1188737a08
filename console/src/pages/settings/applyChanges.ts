import { http, type Schemas } from "@/api/client";

export type Change = Schemas["ConfigurationChange"];

export const isNewRoute = ({ section, before }: Change) => section === "routes" && !before;

/** Makes one change of a plan through its own area's route. What a definition leaves out is the default. */
function make({ section, name, before, after, version }: Change, url?: string) {
  const where = (
    section === "routes" ? "/notifications/routes/{name}" : `/${section}/{name}`
  ) as "/groups/{name}";
  const params = { path: { name } };
  const put = (fields: object, query?: object) =>
    http.PUT(where as "/lists/{name}", {
      params: { ...params, query: query as never },
      body: fields as never,
    });
  if (!after) return http.DELETE(where, { params });
  switch (section) {
    case "groups":
      return before
        ? http.PATCH(where, {
            params,
            body: { parent: null, description: "", attributes: {}, merge: false, ...after, version },
          })
        : http.POST("/groups", { body: { name, ...after } });
    case "lists":
      return put({ description: "", ...after, version });
    case "mappings":
      return put(after, { version });
    case "models":
      return put({
        mode: "draft",
        arguments: {},
        ...after,
        ...(!!after.document && { document: { ...after.document, name } }),
        version,
      });
    default:
      return put({ ...after, version, url });
  }
}

/** Stops at a change that fails, or whose subject someone has edited since the plan. `urls` are those of new routes. */
export async function applyChanges(changes: Change[], urls: Map<string, string>) {
  for (const [done, change] of changes.entries()) {
    await make(change, isNewRoute(change) ? urls.get(change.name) : undefined).catch((error) => {
      throw new Error(
        `${change.section}.${change.name}: ${error.message} (${done} of ${changes.length} changes were made)`,
      );
    });
  }
}
