import { Document, isMap, isNode, isScalar, parse, parseDocument, visit, type YAMLMap } from "yaml";
import { compact, isMapping, own, same, type Work } from "./document";

const STYLE = { lineWidth: 110, flowCollectionPadding: false } as const;

/** Makes a node for a value `depth` keys below the top. Wires, positions and the like go on one line. */
function nodeOf(yaml: Document, value: unknown, depth: number) {
  const node = yaml.createNode(value, { aliasDuplicateObjects: false });
  visit(node, {
    Collection(_, collection, path) {
      const level = depth + path.filter(isMap).length;
      collection.flow = level > 2 || (level === 2 && !(isMap(collection) && collection.has("type")));
    },
  });
  return node;
}

/** Brings `map` in line with `wanted`, and touches nothing that already agrees. */
function patch(yaml: Document, map: YAMLMap, wanted: Record<string, unknown>, depth: number) {
  const keyOf = ({ key }: { key: unknown }) => String(isScalar(key) ? (key.source ?? key.value) : key);
  map.items = map.items.filter((pair) => own(wanted, keyOf(pair)) !== undefined);
  const pairs = new Map(map.items.map((pair) => [keyOf(pair), pair]));
  for (const [key, value] of Object.entries(wanted)) {
    const pair = pairs.get(key);
    const old = pair?.value;
    if (isMap(old) && isMapping(value)) patch(yaml, old, value, depth + 1);
    else if (!pair) map.items.push(yaml.createPair(key, nodeOf(yaml, value, depth + 1)));
    else if (!isNode(old) || !same(old.toJSON(), value)) {
      const { comment, commentBefore } = isNode(old) ? old : { comment: null, commentBefore: null };
      pair.value = Object.assign(nodeOf(yaml, value, depth + 1), { comment, commentBefore });
    }
  }
}

/** The document as YAML, with the comments and the order of the text that it came from. */
export function toYaml({ document, text }: Pick<Work, "document" | "text">) {
  const typed = parseDocument(text ?? "");
  const yaml: Document = !typed.errors.length && isMap(typed.contents) ? typed : new Document({});
  const [before, wanted] = [yaml.toJS(), compact(document)];
  patch(yaml, yaml.contents as YAMLMap, wanted, 0);
  return text && same(before, wanted) ? text : yaml.toString(STYLE);
}

/** Renames a block or a parameter in typed text, so that its comments and its place stay with it. */
export function renameInText(text: Work["text"], section: string, from: string, to: string) {
  const yaml = parseDocument(text ?? "");
  const map = yaml.get(section);
  if (yaml.errors.length || !isMap(map) || !map.has(from)) return text;
  map.delete(to);
  for (const { key } of map.items) {
    if (isScalar(key) && key.value === from) Object.assign(key, { value: to, source: to });
  }
  return yaml.toString(STYLE);
}

/** A list or a mapping, on one line. */
export const toLine = (value: unknown) =>
  new Document(value, { flow: true }).toString({ ...STYLE, lineWidth: 0 }).trimEnd();

/** What is not YAML stays text, for the server to say what is wrong with it. */
export function fromYaml(text: string): unknown {
  try {
    return parse(text, { logLevel: "error", maxAliasCount: 0 });
  } catch {
    return text;
  }
}
