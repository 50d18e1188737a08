import { Text, TextInput, Tooltip, UnstyledButton } from "@mantine/core";
import { Search } from "lucide-react";
import { type Ref, useState } from "react";
import classes from "./Designer.module.css";
import { CATEGORIES, CategoryIcon, Prose } from "./looks";
import type { Diagram } from "./useDiagram";
import type { Definition } from "./wiring";

export const DRAGGED_BLOCK = "application/x-fleetward-block";

/** The blocks that hold the words, those named so first. */
function search(blocks: Definition[], words: string) {
  const wanted = words.trim().toLowerCase().replaceAll("_", " ");
  const rank = ({ title, aliases, description }: Definition) => {
    const names = [title, ...aliases].map((name) => name.toLowerCase().replaceAll("_", " "));
    return [
      names.includes(wanted),
      names.some((name) => name.startsWith(wanted)),
      names.some((name) => name.includes(wanted)),
      wanted.split(" ").every((word) => description.toLowerCase().includes(word)),
    ].indexOf(true);
  };
  return blocks.filter((block) => rank(block) >= 0).sort((one, other) => rank(one) - rank(other));
}

interface PaletteProps {
  diagram: Diagram;
  searchRef: Ref<HTMLInputElement>;
  onAdded: () => void;
}

export function Palette({ diagram, searchRef, onAdded }: PaletteProps) {
  const { catalogue, lead } = diagram;
  const [words, setWords] = useState("");
  const found = words.trim() ? search(catalogue.blocks, words) : null;
  const groups = found
    ? [{ title: found.length ? "Matches" : "No block matches", blocks: found }]
    : Object.entries(CATEGORIES).map(([category, { title }]) => ({
        title,
        blocks: catalogue.blocks.filter((block) => block.category === category),
      }));

  function add(block: Definition | undefined) {
    if (!block) return;
    diagram.add(block);
    setWords("");
    onAdded();
  }

  return (
    <section className={classes.palette} aria-label="Blocks">
      <TextInput
        ref={searchRef}
        size="xs"
        m={8}
        aria-label="Find a block"
        placeholder="Find a block"
        leftSection={<Search />}
        value={words}
        onChange={(event) => setWords(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && add(found?.[0])}
      />
      <div className={classes.choices}>
        {groups.map(({ title, blocks }) => (
          <div key={title}>
            <Text size="xs" fw={600} c="dimmed" px={6} pt={8} pb={2}>
              {title}
            </Text>
            {blocks.map((block) => (
              <Tooltip
                key={block.type}
                label={<Prose text={block.description.split("\n")[0]?.replaceAll("`", "") ?? ""} />}
                position="right"
                multiline
                maw={280}
              >
                <UnstyledButton
                  className={classes.choice}
                  draggable
                  onDragStart={(event) => event.dataTransfer.setData(DRAGGED_BLOCK, block.type)}
                  onClick={() => add(block)}
                >
                  <CategoryIcon category={block.category} size={20} />
                  {block.title}
                </UnstyledButton>
              </Tooltip>
            ))}
          </div>
        ))}
      </div>
      <Text size="xs" c="dimmed" className={classes.lead}>
        {lead ? (
          <>
            Click to wire it to <b>{`${lead.from.block}.${lead.from.port}`}</b>, or drag to place it.
          </>
        ) : (
          "Click a block, or drag it onto the canvas."
        )}
      </Text>
    </section>
  );
}
