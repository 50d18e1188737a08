import { getViewportForBounds, useReactFlow, useReactFlowStoreApi } from "@xyflow/react";
import { useEffectEvent, useLayoutEffect, useState } from "react";
import { type Model, own, type Point } from "../document";
import { BLOCK_WIDTH, heightOf } from "./layout";
import type { Catalogue } from "./wiring";

export const LEAST_ZOOM = 0.1;
const READABLE_ZOOM = 0.55;
const CLOSE_ZOOM = 0.8;
const MARGIN = 24;

/** Moves the view. It goes by the document's positions, so it need not wait for blocks to be measured. */
export function useCamera(catalogue: Catalogue, model: Model) {
  const flow = useReactFlow();
  const store = useReactFlowStoreApi();
  const [wish, setWish] = useState<{ focus?: string[] }>();
  const frame = () => store.optionsStore.getState().domNode?.getBoundingClientRect() ?? new DOMRect();

  function boundsOf(names: string[]) {
    const boxes = names.map((name) => ({
      x: 0,
      y: 0,
      ...own(model.layout, name),
      height: heightOf(catalogue, model, name),
    }));
    const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
    const width = Math.max(...boxes.map((box) => box.x)) + BLOCK_WIDTH - x;
    return { x, y, width, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
  }

  const move = useEffectEvent((focus?: string[]) => {
    const { width, height } = frame();
    const all = Object.keys(model.blocks);
    if (!all.length || !width) return;
    const around = (names: string[], least: number, most: number) =>
      getViewportForBounds(boundsOf(names), width, height, least, most, `${MARGIN}px`);
    const whole = around(all, LEAST_ZOOM, 1);
    if (!focus || whole.zoom >= READABLE_ZOOM) return flow.setViewport(whole);
    const near = around(focus.length ? focus : all, CLOSE_ZOOM, CLOSE_ZOOM);
    flow.setViewport(
      focus.length ? near : { ...near, x: Math.max(near.x, MARGIN - boundsOf(all).x * near.zoom) },
    );
  });
  useLayoutEffect(() => {
    if (wish) move(wish.focus);
  }, [wish]);

  return {
    showAll: () => setWish({}),
    /** Shows everything if it stays readable. Otherwise it shows these blocks, or else the model's start. */
    show: (focus: string[]) => setWish({ focus }),
    /** A place in view, for a block that follows no other. */
    start() {
      const { left, top, height } = frame();
      return flow.screenToFlowPosition({ x: left + MARGIN, y: top + height / 3 });
    },
    sees({ x, y }: Point, height: number) {
      const { left, top, right, bottom } = frame();
      const start = flow.flowToScreenPosition({ x, y });
      const end = flow.flowToScreenPosition({ x: x + BLOCK_WIDTH, y: y + height });
      return start.x >= left && start.y >= top && end.x <= right && end.y <= bottom;
    },
  };
}
