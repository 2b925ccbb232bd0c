// Teaches React's JSX the element. React 19 passes its properties and events on.

import type { DetailedHTMLProps, HTMLAttributes } from "react";
import type { DibsField, DibsFieldEventMap } from "./types.js";

export type * from "./types.js";

type Listeners = { [Type in keyof DibsFieldEventMap as `on${Type}`]?: (event: DibsFieldEventMap[Type]) => void };

export interface DibsFieldProps extends DetailedHTMLProps<HTMLAttributes<DibsField>, DibsField>, Listeners {
  /** The service's base URL. */
  endpoint?: string;
  space?: string;
  scope?: string;
  /** Milliseconds from the last key to the check. */
  delay?: number | string;
  /** How many free names to offer for a taken one. */
  suggest?: number | string;
  /** A name that this user has already, which the field does not refuse. */
  own?: string;
  messages?: Record<string, string>;
}

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "dibs-field": DibsFieldProps;
    }
  }
}
