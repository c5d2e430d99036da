package scull.job;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/** Passes SIGUSR1, which asks for a checkpoint, from this process on to the launcher. */
final class SaveSignal {
  private SaveSignal() {}

  /** By reflection, since javac's warning about sun.misc.Signal cannot be turned off. */
  static void forwardTo(Process launcher) {
    try {
      Class<?> signal = Class.forName("sun.misc.Signal");
      Class<?> handler = Class.forName("sun.misc.SignalHandler");
      Runnable send = () -> send(launcher);
      MethodHandle run =
          MethodHandles.publicLookup()
              .findVirtual(Runnable.class, "run", MethodType.methodType(void.class))
              .bindTo(send);
      signal
          .getMethod("handle", signal, handler)
          .invoke(
              null,
              signal.getConstructor(String.class).newInstance("USR1"),
              MethodHandleProxies.asInterfaceInstance(
                  handler, MethodHandles.dropArguments(run, 0, signal)));
    } catch (ReflectiveOperationException e) {
      warn("this JVM cannot catch SIGUSR1, so send it to process " + launcher.pid());
    }
  }

  /** Java itself can only end a process. */
  private static void send(Process launcher) {
    try {
      if (launcher.isAlive()) {
        new ProcessBuilder("sh", "-c", "kill -s USR1 " + launcher.pid())
            .redirectError(Redirect.INHERIT)
            .start();
      }
    } catch (IOException e) {
      warn("cannot pass SIGUSR1 on, so send it to process " + launcher.pid());
    }
  }

  private static void warn(String message) {
    System.err.println("warning[save-signal]: " + message);
  }
}
