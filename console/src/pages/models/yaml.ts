import { Document, isMap, isNode, isScalar, isSeq, visit, type YAMLMap } from "yaml";
import { parseYaml, readYaml } from "@/format/yaml";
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

const valueIn = (node: unknown) => (isNode(node) ? node.toJSON() : node);

/**
 * Brings `map` in line with `wanted`, and touches nothing that already agrees. A default that was written out, which
 * `wanted` lacks and `whole` has, stays.
 */
function patch(yaml: Document, map: YAMLMap, wanted: Record<string, unknown>, whole: unknown, depth: number) {
  const keyOf = ({ key }: { key: unknown }) => String(isScalar(key) ? (key.source ?? key.value) : key);
  const inWhole = (key: string) => (isMapping(whole) ? own(whole, key) : undefined);
  map.items = map.items.filter(
    (pair) => own(wanted, keyOf(pair)) !== undefined || same(valueIn(pair.value), inWhole(keyOf(pair))),
  );
  const pairs = new Map(map.items.map((pair) => [keyOf(pair), pair]));
  for (const [key, value] of Object.entries(wanted)) {
    const pair = pairs.get(key);
    const old = pair?.value;
    if (isMap(old) && isMapping(value)) patch(yaml, old, value, inWhole(key), depth + 1);
    else if (isSeq(old) && Array.isArray(value)) {
      const spare = [...old.items];
      old.items = value.map((item) => {
        const place = spare.findIndex((node) => same(valueIn(node), item));
        return place < 0 ? nodeOf(yaml, item, depth + 2) : spare.splice(place, 1)[0];
      });
    } else if (!pair) map.items.push(yaml.createPair(key, nodeOf(yaml, value, depth + 1)));
    else if (!isNode(old) || !same(old.toJSON(), value)) {
      const { comment, commentBefore } = isNode(old) ? old : { comment: null, commentBefore: null };
      pair.value = Object.assign(nodeOf(yaml, value, depth + 1), { comment, commentBefore });
    }
  }
}

/** The document as YAML, with the comments and the order of the text that it came from. */
export function toYaml({ document, text }: Pick<Work, "document" | "text">) {
  const typed = readYaml(text ?? "");
  const yaml: Document = !typed.errors.length && isMap(typed.contents) ? typed : new Document({});
  const before = yaml.toJS();
  patch(yaml, yaml.contents as YAMLMap, compact(document), document, 0);
  return text && same(before, yaml.toJS()) ? text : yaml.toString(STYLE);
}

/** Renames a block or a parameter in typed text, so that its comments and its place stay with it. */
export function renameInText(text: Work["text"], section: string, from: string, to: string) {
  const yaml = readYaml(text ?? "");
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
    return parseYaml(text);
  } catch {
    return text;
  }
}
