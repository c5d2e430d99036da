package scull.plan.spec;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;

/**
 * How {@code --warm-start} matches the weights of another model with the job's.
 *
 * @param renames by the name there, the name of a weight or a feed here
 * @param fresh the weights and feeds that are not kept, even where they match
 */
public record WarmStartSpec(ImmutableMap<String, String> renames, ImmutableList<String> fresh) {
  public static final WarmStartSpec NONE = new WarmStartSpec(ImmutableMap.of(), ImmutableList.of());
}
